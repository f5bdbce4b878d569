import re
import runpy
from pathlib import Path

import pytest

from dab_agents import make_agent
from dab_agents.solver import solve
from dab_arena import evaluate
from dab_env import Batch, Game

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_your_own_agent_takes_ten_lines_and_beats_easy(monkeypatch):
    assert len((EXAMPLES / "own_agent.py").read_text().splitlines()) <= 10
    monkeypatch.chdir(EXAMPLES)
    standing = evaluate("py:own_agent:Greedy", "easy", size=3, games=30)
    assert standing.forfeits == 0 and standing.win_rate.low > 0.5


@pytest.mark.slow
def test_openspiels_search_enters_a_tournament(capsys):
    runpy.run_path(str(EXAMPLES / "openspiel_mcts.py"), run_name="__main__")
    report = capsys.readouterr().out
    assert float(re.search(r"^MCTS +easy +([0-9.]+)%", report, re.MULTILINE)[1]) > 50
    assert "Forfeits" not in report


def test_the_sparring_partner_is_perfect_and_varies_its_lines(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    sparring = make_agent("py:sparring:Sparring", seed=1)
    game = Game(2, moves=[0])
    assert set(sparring.choose_batch(Batch.of(*[game] * 200))) == set(solve(game).best_moves)
