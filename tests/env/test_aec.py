import copy
import functools
import io
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import test as conformance
from plain_game import PlainGame, careful_order, whole_games

import dab_env
from dab_env import Batch, Game, IllegalMoveError, NotationError, SettingError

pytestmark = pytest.mark.filterwarnings("error")


def started(make=dab_env.env, *args, **settings):
    env = make(*args, **settings)
    env.reset()
    return env


def play_out(env, lines):
    """Each agent's total, summed from `rewards` and summed from `last()`."""
    lines = iter(lines)
    by_rewards, by_last = dict.fromkeys(env.agents, 0), dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        _, reward, terminated, truncated, _ = env.last()
        assert not truncated
        by_last[agent] += reward
        env.step(None if terminated else next(lines))
        assert sum(env.rewards.values()) == pytest.approx(0)
        for other, reward in env.rewards.items():
            by_rewards[other] += reward
    assert by_rewards == pytest.approx(by_last)
    return list(by_last.values())


@pytest.mark.parametrize("size", [3, 5, 7])
@pytest.mark.parametrize("players", [2, 3, 4])
def test_pettingzoos_own_tests_pass(size, players, caplog):
    make = functools.partial(dab_env.env, size, players)
    make_parallel = functools.partial(dab_env.parallel_env, size, players)
    conformance.api_test(make())
    conformance.seed_test(make)
    conformance.render_test(make)
    conformance.state_test(make(), make_parallel(), num_cycles=100)
    conformance.parallel_api_test(make_parallel())
    conformance.parallel_seed_test(make_parallel)
    assert not caplog.records


@pytest.mark.parametrize("observation", ["planes", "flat"])
@pytest.mark.parametrize("chain_features", [False, True])
def test_they_pass_without_wrappers_in_every_form(observation, chain_features):
    settings = {"observation": observation, "chain_features": chain_features, "reward": "boxes"}
    conformance.api_test(dab_env.raw_env((2, 3), 3, **settings))
    conformance.state_test(dab_env.raw_env(**settings), dab_env.parallel_env(**settings))


def test_importing_registers_both_kinds():
    aec = pettingzoo.make("aec", "dab/dots_and_boxes-v0", size=(2, 3), players=3)
    parallel = pettingzoo.make("parallel", "dab/dots_and_boxes-v0", size=(2, 3), players=3)
    for env in (aec, parallel):
        assert env.possible_agents == ["player_0", "player_1", "player_2"]
        assert env.action_space("player_2").n == 17


@settings(max_examples=25, deadline=None, derandomize=True)
@given(whole_games(longest_side=3))
def test_turns_masks_and_observations_follow_the_game(game):
    size, players, order = game
    env = started(dab_env.env, size, players, chain_features=True)
    plain = PlainGame(size, players)
    for line in [*order, None]:
        assert env.agent_selection == f"player_{plain.to_move}"
        batch = Batch.of(*[Game(size, players, plain.moves)] * players)
        expected = batch.observe("planes", True, range(players))
        assert np.array_equal(env.state(), expected[0])
        for seat, agent in enumerate(env.agents):
            seen = env.observe(agent)
            assert (
                list(seen) == list(env.observation_space(agent)) == ["observation", "action_mask"]
            )
            assert np.array_equal(seen["observation"], expected[seat])
            assert seen["action_mask"].dtype == np.int8
            legal = plain.legal_moves() if seat == plain.to_move else []
            assert np.flatnonzero(seen["action_mask"]).tolist() == legal
        env.step(line)
        if line is not None:
            plain.play(line)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(whole_games(longest_side=3), st.sampled_from(["win", "boxes"]))
def test_rewards_add_up_to_the_result(game, reward):
    size, players, order = game
    plain = PlainGame(size, players, order)
    shares = [(seat in plain.winners()) / len(plain.winners()) for seat in range(players)]
    points = plain.scores() if reward == "boxes" else shares
    margins = [own - (sum(points) - own) / (players - 1) for own in points]
    env = started(dab_env.env, size, players, reward=reward)
    assert play_out(env, order) == pytest.approx(margins)


@pytest.mark.parametrize(
    ("players", "order", "totals"),
    [
        (3, [0, 2, 4, 5, 1, 3, 6], [0.25, -0.5, 0.25]),
        (4, [0, 2, 4, 5, 1, 3, 6], [-1 / 3, 1 / 3, -1 / 3, 1 / 3]),
        (2, [0, 2, 4, 1, 5, 3, 6], [0, 0]),
    ],
)
def test_a_shared_first_place_is_shared(players, order, totals):
    assert play_out(started(dab_env.env, (1, 2), players), order) == pytest.approx(totals)


@pytest.mark.parametrize(
    ("reward", "totals"),
    [
        ("misere", [1 / 3, -1 / 3, 1 / 3, -1 / 3]),
        ("teams", [-1 / 3, 1 / 3, -1 / 3, 1 / 3]),
        ("rank", [-2 / 9, 2 / 9, -2 / 9, 2 / 9]),
        (lambda scores: np.eye(4)[scores.argmax(1)], [-1 / 3, 1, -1 / 3, -1 / 3]),
    ],
)
def test_other_rewards_pay_their_shares_at_the_end_and_a_forfeit_less(reward, totals):
    order = [0, 2, 4, 5, 1, 3, 6]
    assert Game((1, 2), 4, order).scores == [0, 1, 0, 1]
    assert play_out(started(dab_env.env, (1, 2), 4, reward=reward), order) == pytest.approx(totals)
    assert play_out(started(dab_env.env, (1, 2), 4, reward=reward), [0, 0])[1] == -1
    parallel = started(dab_env.parallel_env, (1, 2), 4, reward=reward)
    paid = [list(parallel.step(dict.fromkeys(parallel.agents, line))[1].values()) for line in order]
    assert not np.any(paid[:-1]) and paid[-1] == pytest.approx(totals)


@pytest.mark.parametrize("make", [dab_env.env, dab_env.raw_env])
def test_a_drawn_line_forfeits(make):
    env = started(make, 3, 3)
    env.step(0)
    infos = dict(env.infos)
    env.step(0)
    assert all(env.terminations.values())
    assert [info["illegal_move"] for info in env.infos.values()] == [False, True, False]
    assert not infos["player_1"]["illegal_move"]
    assert not env.last()[0]["action_mask"].any()
    assert env.rewards == {"player_0": 0.5, "player_1": -1, "player_2": 0.5}
    assert play_out(started(make, 3, 3), [0, 0]) == [0.5, -1, 0.5]


def test_a_forfeit_after_any_lead_is_worse_than_losing_every_box():
    row = [0, 1, 2, 3, 4, 5, 6, 7, 8]
    first, second = play_out(started(dab_env.env, (1, 3), reward="boxes"), [*row, 0])
    assert Game((1, 3), moves=row).scores == [0, 2]
    assert second == -first < -3


@pytest.mark.parametrize(
    ("action", "error"),
    [(0, IllegalMoveError), *((action, NotationError) for action in (-1, 24, 1.0, None))],
)
def test_a_refused_action_changes_nothing(action, error):
    env = started(dab_env.env, 3, start=[0], on_illegal="raise")
    before = env.last()
    with pytest.raises(error):
        env.step(action)
    assert data_equivalence(env.last(), before)


def test_actions_may_be_numpy_values_or_names():
    env = started()
    for action in (np.int32(4), np.array(5), np.uint8(6), "A1-B1"):
        env.step(action)
    assert env.game.moves == [4, 5, 6, 0]


def test_a_step_after_the_end_asks_for_a_reset():
    env = started(dab_env.raw_env, 1)
    play_out(env, range(4))
    with pytest.raises(IllegalMoveError, match="call reset"):
        env.step(None)
    env.reset()
    assert play_out(env, range(4)) == [-1, 1]


def test_nothing_handed_out_is_shared():
    env = started(dab_env.raw_env, 1)
    kept = env.last(), env.state(), env.rewards
    copies = copy.deepcopy(kept)
    env.game.play(0)
    env.observe("player_0")["action_mask"][:] = 0
    assert play_out(env, range(4)) == [-1, 1]
    assert data_equivalence(kept, copies)


def test_a_game_starts_from_a_given_position():
    start = Game((1, 2), moves=[0, 2, 4, 5, 1])
    env = started(dab_env.env, (1, 2), start=start, reward="boxes")
    assert (env.agent_selection, env.game.scores) == ("player_0", [0, 1])
    assert play_out(env, [3, 6]) == [-1, 1]
    env.reset(options={"start": ["A1-B1"], "unknown": 1})
    assert (env.agent_selection, env.game.moves) == ("player_1", [0])
    env.reset(options={"start": []})
    assert env.game.moves == []
    env.reset()
    assert env.game.moves == start.moves == [0, 2, 4, 5, 1]


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"size": 13}, "size"),
        ({"players": 5}, "players"),
        ({"observation": "image"}, "'planes' or 'flat'"),
        ({"chain_features": "no"}, "chain_features"),
        ({"reward": "dense"}, "give win, boxes, rank"),
        ({"reward": "teams"}, "four players"),
        ({"reward": lambda scores: scores}, "must sum to 1"),
        ({"on_illegal": "ignore"}, "'forfeit' or 'raise'"),
        ({"render_mode": "svg"}, "render_mode"),
        ({"start": Game(3)}, "size=\\(3, 3\\)"),
        ({"start": "A1-B1"}, "list of lines"),
        ({"size": 1, "start": range(4)}, "finished"),
    ],
)
def test_bad_settings_are_named(settings, fault):
    with pytest.raises(SettingError, match=fault):
        dab_env.env(**settings)


@pytest.mark.parametrize("make", [dab_env.env, dab_env.raw_env])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_in_mid_game_goes_on_identically(make, duplicate):
    order = careful_order((3, 3), random.Random(5))
    env = started(make, 3, 3, reward="boxes", chain_features=True)
    for line in order[:20]:
        env.step(line)
    twin = duplicate(env)
    for line in order[20:]:
        twin.step(line)
        assert twin.game.lines_left == env.game.lines_left - 1
        env.step(line)
        assert data_equivalence(twin.last(), env.last())


def test_the_parallel_view_takes_the_action_of_the_seat_to_move():
    env = dab_env.parallel_env(1)
    _, first_infos = env.reset()
    for line in range(4):
        actions = dict.fromkeys(env.agents, 0) | {f"player_{line % 2}": line}
        _, rewards, terminations, _, infos = env.step(actions)
        assert infos == first_infos == {agent: {"illegal_move": False} for agent in actions}
    assert rewards == {"player_0": -1, "player_1": 1}
    assert all(terminations.values())
    assert env.agents == []


def test_the_parallel_view_ends_on_a_forfeit_and_keeps_what_it_handed_out():
    env = started(dab_env.parallel_env, 2, start=[0])
    observations, rewards, terminations, truncations, infos = env.step({"player_1": 0})
    assert rewards == {"player_0": 1, "player_1": -1}
    assert list(terminations.values()) == [True, True] and not any(truncations.values())
    assert infos["player_1"]["illegal_move"] and list(observations) == list(rewards)
    assert env.agents == [] and env.step({}) == ({},) * 5
    assert list(env.reset()[0]) == env.agents == env.possible_agents


def test_last_needs_a_reset():
    with pytest.raises(AttributeError, match="before reset"):
        dab_env.env().last()


def test_each_render_mode_shows_the_position(capsys):
    text = started(size=1, start=[0], render_mode="ansi").render()
    assert "•═══•" in text
    assert "Blue to move" in text
    env = started(size=1, render_mode="rgb_array")
    empty = env.render()
    env.step(0)
    assert env.render().shape == empty.shape
    assert not np.array_equal(env.render(), empty)
    assert capsys.readouterr().out == ""
    started(size=1, render_mode="human").step(0)
    assert capsys.readouterr().out.count("to move") == 2
    with pytest.warns(UserWarning, match="render_mode"):
        assert started().render() is None


def test_human_rendering_falls_back_on_ascii(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    started(size=1, start=[0], render_mode="human")
    assert b"+===+" in terminal.buffer.getvalue()


@pytest.mark.parametrize("stopped", [["player_1"], ["player_0", "player_1", "player_2"]])
@pytest.mark.parametrize("flags", ["truncations", "terminations"])
def test_a_wrapper_can_end_the_game(flags, stopped):
    env = dab_env.env(3, 3)
    env.reset()
    env.step(0)
    for agent in stopped:
        getattr(env, flags)[agent] = True
    retired = []
    for agent in env.agent_iter(10):
        assert any(env.last()[2:4])
        env.step(None)
        retired.append(agent)
    assert sorted(retired) == env.possible_agents
    assert env.game.moves == [0]
