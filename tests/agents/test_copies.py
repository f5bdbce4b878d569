"""Every agent can be copied, pickled and shared between threads, alone or in an environment."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from outsiders import FIRST_LINE_ENGINE, Dice, FirstInBatches, python_agent

from dab_agents import make_agent
from dab_agents.names import KINDS
from dab_env import Batch, Game

NAMES = {kind: kind for kind in KINDS} | {
    "expert": "expert:nodes=2000",
    "py": python_agent("unpicklable"),
    "engine": FIRST_LINE_ENGINE,
}
PLAYERS = [*NAMES.values(), Dice(), FirstInBatches()]
every_player = pytest.mark.parametrize("player", PLAYERS, ids=[*NAMES, "object", "batched"])
every_copy = pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"]
)


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def stages():
    """Every position of one game."""
    game, medium, games = Game(3), make_agent("medium", 0), []
    while not game.over:
        games.append(game.copy())
        game.play(medium.choose(game))
    return Batch.of(*games)


@every_copy
@every_player
def test_a_copy_of_an_agent_plays_as_it_does(player, duplicate):
    batch = stages()
    with make_agent(player, 1) as agent:
        agent.choose_batch(batch)
        with duplicate(agent) as twin:
            assert twin.choose_batch(batch).tolist() == agent.choose_batch(batch).tolist()
        assert agent.choose(Game(3)) in range(24)


@every_copy
def test_a_copy_of_an_expert_with_a_clock_keeps_to_it(duplicate):
    assert duplicate(make_agent("expert:seconds=0.02,threads=2")).choose(Game(3)) in range(24)


@every_copy
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_copy_of_an_environment_has_all_its_opponents(make, duplicate):
    env = make("dab_agents:DotsAndBoxes-v0", size=2, opponents=[(each, 1) for each in PLAYERS])
    _, info = env.reset(seed=0)
    twin = duplicate(env)
    for player in (None, *PLAYERS):
        for either in (env, twin):
            if player:
                either.set_opponents(player)
                _, info = either.reset()
        action = info["action_mask"].argmax(axis=-1)
        assert data_equivalence(twin.step(action), env.step(action))
    env.close()
    twin.close()


@pytest.mark.slow
def test_a_named_agent_is_unpickled_in_another_process_and_folder(tmp_path, monkeypatch):
    (tmp_path / "far_away.py").write_text("class A:\n    def choose(self, game): return 5\n")
    monkeypatch.chdir(tmp_path)
    code = "import pickle, sys; a, g = pickle.load(sys.stdin.buffer); print(a.choose(g))"
    sent = pickle.dumps((make_agent("py:far_away.py:A"), Game()))
    output = subprocess.check_output([sys.executable, "-c", code], input=sent, cwd=tmp_path.parent)
    assert output.strip() == b"5"


@every_player
def test_threads_may_share_an_agent(player):
    batch = stages()
    seeds = np.arange(len(batch))
    with make_agent(player) as agent, ThreadPoolExecutor(3) as threads:
        expected = agent.choose_batch(batch, seeds=seeds).tolist()
        found = threads.map(lambda _: agent.choose_batch(batch, seeds=seeds).tolist(), range(6))
        assert list(found) == [expected] * 6


@pytest.mark.parametrize("kind", [kind for kind in NAMES if kind != "engine"])
def test_a_set_up_is_played_as_the_same_position_with_a_history_is(kind):
    played = stages()
    set_up = Batch.of(*(Game(3, start=played.game(game)) for game in range(len(played))))
    agent, seeds = make_agent(NAMES[kind]), np.arange(len(played))
    lines = agent.choose_batch(set_up, seeds=seeds)
    assert lines.tolist() == agent.choose_batch(played, seeds=seeds).tolist()
