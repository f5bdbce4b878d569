import copy
import json
import random

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots

from dab_agents import make_agent
from dab_agents.openspiel import OpenSpielAgent, as_bot
from dab_app.cli import main
from dab_arena import exam, run_tournament
from dab_env import Game, SettingError
from dab_env.records import read_record

RULES = pyspiel.load_game("dots_and_boxes", {"num_rows": 3, "num_cols": 4, "utility_margin": True})
COURSE_FILE = """
import pyspiel

class Agent(pyspiel.Bot):
    def __init__(self, player_id):
        pyspiel.Bot.__init__(self)
        self.player_id = player_id

    def restart_at(self, state):
        self.state = state.clone()

    def inform_action(self, state, player_id, action):
        assert player_id == 1 - self.player_id and state.history() == self.state.history()
        self.state.apply_action(action)

    def step(self, state):
        assert state.history() == self.state.history()
        assert state.current_player() == self.player_id
        self.state.apply_action(action := self.state.legal_actions()[-1])
        return action

def get_agent_for_tournament(player_id):
    return Agent(player_id)
"""


class WithoutRestartAt(pyspiel.Bot):
    def restart(self):
        self.moves = []

    def inform_action(self, state, player, action):
        self.moves.append(action)

    def step(self, state):
        assert self.moves == state.history()
        self.moves.append(state.legal_actions()[0])
        return self.moves[-1]


class FromTheEmptyBoard(WithoutRestartAt):
    def restart_at(self, state):
        self.restart()


def mcts(game, player):
    seed = random.getrandbits(31)
    return pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, seed), 2, 30, 10, True, seed, False
    )


@pytest.fixture
def course(tmp_path):
    (tmp_path / "dotsandboxes_agent.py").write_text(COURSE_FILE)
    return f"py:{tmp_path}/dotsandboxes_agent.py:get_agent_for_tournament"


def test_openspiels_search_gets_the_same_scores_from_both_referees(tmp_path):
    entrants = [OpenSpielAgent(mcts), "easy"]
    assert not run_tournament(entrants, size=(3, 4), games=6, records=tmp_path).forfeits
    games = [read_record(path).game for path in tmp_path.iterdir()]
    assert len(games) == 6
    for game in games:
        state = RULES.new_initial_state()
        for line in game.moves:
            state.apply_action(line)
        assert state.is_terminal() and state.returns()[0] == game.scores[0] - game.scores[1]


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("referee", [evaluate_bots, pyspiel.evaluate_bots])
def test_hard_gets_the_same_scores_from_both_referees(referee, seat):
    bots = [pyspiel.make_uniform_random_bot(1 - seat, 1)]
    bots.insert(seat, as_bot(make_agent("hard", 1), RULES, seat))
    chance = np.random.default_rng(1) if referee is evaluate_bots else 1
    returns = referee(state := RULES.new_initial_state(), bots, chance)
    game = Game((3, 4), 2, state.history())
    assert game.over and returns[seat] == game.scores[seat] - game.scores[1 - seat] > 0


@pytest.mark.parametrize("settings", [{"opening": 0}, {"opening": 5}, {"start": "swedish"}])
def test_stateful_bots_follow_interleaved_games(settings, course):
    entrants = [make_agent(course), OpenSpielAgent(lambda *_: WithoutRestartAt()), "random"]
    assert not run_tournament(entrants, size=3, games=12, **settings).forfeits


def test_a_bot_that_only_knows_the_empty_board_is_told_every_line():
    agent = OpenSpielAgent(lambda *_: FromTheEmptyBoard())
    for settings in ({}, {"opening": 7}, {"start": "swedish"}):
        assert not run_tournament([agent, "random"], size=3, games=12, **settings).forfeits
    assert not exam(agent, size=3, positions=40).forfeits


def test_each_seat_of_each_game_has_one_bot_up_to_a_limit(monkeypatch):
    def bots_made():
        made = []
        agent = OpenSpielAgent(lambda *_: made.append(WithoutRestartAt()) or made[-1])
        assert not run_tournament([agent, "random"], size=2, games=20).forfeits
        return len(made)

    assert bots_made() == 20
    monkeypatch.setattr("dab_agents.openspiel._MOST_BOTS_A_SEAT", 2)
    assert bots_made() == 4


def test_a_stateful_bot_sits_the_exam_and_can_be_copied(course):
    assert not exam(make_agent(course), size=3, positions=20).forfeits
    agent = OpenSpielAgent(mcts)
    agent.choose(Game(2))
    assert copy.deepcopy(agent).choose(Game(2)) in range(12)


def test_a_courses_file_enters_from_the_command_line(course, tmp_path, capsys):
    command = ["tournament", course, "easy", "--size=2x3", "--games=6", f"--json={tmp_path}/r"]
    assert main(command) == 0
    assert json.loads((tmp_path / "r").read_text())["forfeits"] == []


@pytest.mark.parametrize("as_name", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"players": 3}, "only two-player"), ({"start": "1x2:2:1000000:..:0"}, "told only moves")],
)
def test_a_game_that_openspiel_cannot_hold_is_refused(settings, cause, as_name, course):
    agent = course if as_name else make_agent(course)
    with pytest.raises(SettingError, match=cause):
        run_tournament([agent, "easy", "easy"], size="1x2", games=6, **settings)
    with pytest.raises(SettingError, match=cause):
        make_agent(agent).choose(Game("1x2", **settings))


def test_as_bot_refuses_what_it_cannot_play():
    with pytest.raises(SettingError, match="not tic_tac_toe"):
        as_bot("easy", pyspiel.load_game("tic_tac_toe"), 0)
    with pytest.raises(SettingError, match="loaded from a string"):
        as_bot("easy", RULES, 0).step(RULES.new_initial_state("1" + "0" * 30))
