import copy
import pickle
import random
import subprocess
import sys
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from plain_game import PlainGame

from dab_agents import make_agent
from dab_agents.external import Forfeit
from dab_agents.heuristic.simple import Easy, Medium
from dab_agents.rewards import load_reward
from dab_env import Batch, Game, IllegalMoveError, NotationError, SettingError
from dab_env.rewards import rank

pytestmark = pytest.mark.filterwarnings("error")

NAME = "dab_agents:DotsAndBoxes-v0"


class Lowest:
    """Draws the first undrawn line, and notes the seats that it has played."""

    def __init__(self):
        self.seats, self.closed = set(), False

    def choose(self, game):
        self.seats.add(game.to_move)
        return game.legal_moves()[0]

    def close(self):
        self.closed = True


def episode(env, seed=None, **options):
    """Plays at random, the same way each time. Returns the rewards and the last info."""
    rng, rewards, terminated = random.Random(0), [], False
    _, info = env.reset(seed=seed, options=options)
    while not terminated:
        line = rng.choice(np.flatnonzero(info["action_mask"]))
        _, reward, terminated, truncated, info = env.step(line)
        assert not truncated
        rewards.append(reward)
    return rewards, info


def games_played(env, seed, count=4):
    games = []
    for number in range(count):
        episode(env, None if number else seed)
        games.append(env.game.moves)
    return games


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"size": 1, "players": 4},
        {"size": (2, 3), "opponents": ["easy", Lowest()], "reward": "boxes", "seat": 2},
        {"size": 3, "observation": "flat", "chain_features": True, "render_mode": "ansi"},
    ],
)
def test_gymnasiums_checker_passes(settings):
    check_env(gymnasium.make(NAME, **settings))


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("reward", ["win", "boxes"])
def test_rewards_add_up_to_the_result(players, reward):
    env = gymnasium.make(NAME, size=2, players=players, opponents="random", reward=reward)
    shared = 0
    for seed in range(40):
        rewards, info = episode(env, seed)
        plain = PlainGame((2, 2), players, env.game.moves)
        shares = [(seat in plain.winners()) / len(plain.winners()) for seat in range(players)]
        points = plain.scores() if reward == "boxes" else shares
        own = points[info["seat"]]
        assert sum(rewards) == pytest.approx(own - (sum(points) - own) / (players - 1))
        assert reward == "boxes" or not any(rewards[:-1])
        assert info["scores"].tolist() == plain.scores()
        shared += len(plain.winners()) > 1
    assert shared


@pytest.mark.parametrize("reward", ["misere", "teams", rank, "py:dab_env.rewards:boxes"])
def test_other_rewards_pay_their_shares_at_the_end(reward):
    env = gymnasium.make(NAME, size=3, players=4, opponents="random", reward=reward)
    env = pickle.loads(pickle.dumps(env))
    for seed in range(10):
        paid, info = episode(env, seed)
        share = load_reward(reward)([info["scores"]])[0, info["seat"]]
        assert not any(paid[:-1]) and paid[-1] == pytest.approx(share - (1 - share) / 3)


def test_the_learner_sees_its_own_turn_from_its_own_seat():
    env = gymnasium.make(NAME, size=3, players=3, chain_features=True)
    for seed in range(6):
        (observation, info), terminated = env.reset(seed=seed), False
        while True:
            game = env.game
            assert game.over == terminated
            expected = Batch.of(game).observe("planes", True, info["seat"])[0]
            assert np.array_equal(observation, expected)
            assert data_equivalence(info["action_mask"], game.mask())
            assert data_equivalence(env.action_masks(), game.mask().astype(bool))
            if terminated:
                break
            assert game.to_move == info["seat"]
            observation, _, terminated, _, info = env.step(np.array(game.legal_moves()[-1]))


@pytest.mark.parametrize(("seat", "seats"), [(None, {0, 1, 2}), ("random", {0, 1, 2}), (1, {1})])
def test_the_seat_is_fixed_or_random(seat, seats):
    env = gymnasium.make(NAME, players=3, seat=seat)
    env.reset(seed=0)
    assert {env.reset()[1]["seat"] for _ in range(40)} == seats


def test_opponents_sit_in_order_after_the_learner():
    opponents = [Lowest(), Lowest(), Lowest()]
    env = gymnasium.make(NAME, size=2, opponents=opponents, seat=2)
    episode(env)
    env.close()
    assert [opponent.seats for opponent in opponents] == [{3}, {0}, {1}]
    assert not any(opponent.closed for opponent in opponents)


def test_an_opponent_given_by_name_is_closed(tmp_path, monkeypatch):
    (tmp_path / "closing_agent.py").write_text(
        "closed = []\n"
        "class Agent:\n"
        "    def choose(self, game): return game.legal_moves()[0]\n"
        "    def close(self): closed.append(self)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    env = gymnasium.make(NAME, size=1, opponents="py:closing_agent:Agent")
    episode(env)
    env.close()
    env.close()
    with pytest.raises(SettingError):
        gymnasium.make(NAME, opponents={"py:closing_agent:Agent": 1, "nobody": 1})
    assert len(sys.modules["closing_agent"].closed) == 2


def test_opponents_inside_the_kernel_play_as_they_do_outside():
    subclasses = [type("Outside", (level,), {})() for level in (Easy, Medium)]
    inside = gymnasium.make(NAME, opponents=["easy", make_agent("medium")])
    assert games_played(inside, 1) == games_played(gymnasium.make(NAME, opponents=subclasses), 1)


def test_one_seed_gives_one_series_of_games():
    env = gymnasium.make(NAME, size=3, opponents="easy")
    games = games_played(env, 1)
    assert len(set(map(tuple, games))) == len(games)
    assert games_played(env, 2) != games == games_played(env, 1)
    unseeded = [games_played(gymnasium.make(NAME), None, 1) for _ in range(2)]
    assert unseeded[0] != unseeded[1]


def test_one_seed_gives_one_game_in_another_process():
    code = f"""
import gymnasium
env = gymnasium.make({NAME!r}, players=4, seat=3)
env.reset(seed=7)
print(env.game.moves)
"""
    env = gymnasium.make(NAME, players=4, seat=3)
    env.reset(seed=7)
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.strip() == str(env.game.moves)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_copy_in_mid_game_goes_on_identically(duplicate, make):
    env = make(NAME, size=3, opponents=["easy", Lowest()], reward="boxes")
    _, info = env.reset(seed=3)
    *_, info = env.step(info["action_mask"].argmax(axis=-1))
    twin, terminated = duplicate(env), False
    while not terminated:
        action = info["action_mask"].argmax(axis=-1)
        *_, terminated, _, info = result = env.step(action)
        assert data_equivalence(twin.step(action), result)
    assert data_equivalence(twin.reset(), env.reset())


@pytest.mark.parametrize(("reward", "penalty"), [("win", -1), ("misere", -1), ("boxes", -19)])
def test_a_drawn_line_forfeits(reward, penalty):
    env = gymnasium.make(NAME, size=3, start=[0], reward=reward)
    env.reset()
    _, paid, terminated, _, info = env.step(0)
    assert (paid, terminated, info["illegal_move"]) == (penalty, True, True)
    assert not info["action_mask"].any()
    assert not env.action_masks().any()
    assert not env.reset()[1]["illegal_move"]


@pytest.mark.parametrize(
    ("line", "error"), [(0, IllegalMoveError), (24, NotationError), (-1, NotationError)]
)
def test_a_refused_action_changes_nothing(line, error):
    env = gymnasium.make(NAME, size=3, start=[0], on_illegal="raise")
    envs = gymnasium.make_vec(NAME, 2, size=3, start=[0], on_illegal="raise")
    for either, action in ((env, line), (envs, [1, line])):
        either.reset()
        with pytest.raises(error):
            either.step(action)
    assert env.game.moves == envs.game(0).moves == envs.game(1).moves == [0]


def test_a_step_needs_a_game_in_progress():
    env = gymnasium.make(NAME, size=1)
    with pytest.raises(ResetNeeded):
        env.step(0)
    with pytest.raises(ResetNeeded):
        gymnasium.make_vec(NAME, 1).step([0])
    episode(env)
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_the_learner_never_moves_for_an_opponent_that_failed():
    class Stubborn:
        def choose(self, game):
            return 0

    env = gymnasium.make(NAME, opponents=Stubborn(), seat=0)
    env.reset()
    with pytest.raises(Forfeit, match="already drawn"):
        env.step(0)
    with pytest.raises(ResetNeeded):
        env.step(1)
    env.reset()
    env.step(1)
    assert env.game.moves == [1, 0]


def test_a_game_starts_from_a_given_position():
    start = Game((1, 2), moves=[0, 2, 4, 5, 1])
    env = gymnasium.make(NAME, size=(1, 2), start=start, reward="boxes")
    rewards, info = episode(env)
    assert (rewards, info["seat"], info["scores"].tolist()) == ([-1], 0, [0, 2])
    assert env.reset(options={"start": [3]})[1]["seat"] == 1
    assert env.game.moves == [3]
    with pytest.raises(SettingError, match="before the learner's first turn"):
        gymnasium.make(NAME, size=1, start=[0, 1, 2], seat=0).reset()


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"opponents": []}, "1 to 3 opponents"),
        ({"opponents": ["easy"] * 4}, "1 to 3 opponents"),
        ({"opponents": ["easy"] * 2, "players": 2}, "do not fit"),
        ({"opponents": ["eazy"]}, "did you mean easy"),
        ({"opponents": [3]}, "object with choose"),
        ({"opponents": Lowest}, "object with choose"),
        ({"opponents": {}}, "weight above 0"),
        ({"opponents": {"easy": 0}}, "weight above 0"),
        ({"opponents": {"easy": 1, "hard": -1}}, "weight of hard"),
        ({"opponents": [("easy", float("nan"))]}, "weight of easy"),
        ({"opponents": [("easy", "much")]}, "weight of easy"),
        ({"opening": 31}, "opening"),
        ({"opening": (4, 2)}, "upper bound"),
        ({"seat": 2}, "from 0 to 1"),
        ({"seat": "first"}, "seat"),
        ({"size": 0}, "size"),
        ({"players": 1}, "players"),
    ],
)
def test_bad_settings_are_named(make, settings, fault):
    with pytest.raises(SettingError, match=fault):
        make(NAME, **settings)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "settings",
    [
        {"size": 2},
        {"size": 2, "max_episode_steps": 4, "opponents": {"easy": 1, "hard": 1}, "opening": (0, 3)},
        {"size": (2, 3), "opponents": ["easy", Lowest()], "reward": "boxes", "observation": "flat"},
        {"size": 2, "players": 3, "reward": "misere"},
    ],
)
def test_the_native_vector_env_is_gymnasiums_own_step_for_step(mode, settings):
    native = gymnasium.make_vec(NAME, 5, autoreset_mode=mode, **settings)
    sync = gymnasium.make_vec(NAME, 5, "sync", {"autoreset_mode": mode}, **settings)
    assert not isinstance(native, type(sync))
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    rng, endings, forfeits = np.random.default_rng(0), 0, 0
    result = native.reset(seed=11)
    assert data_equivalence(result, sync.reset(seed=11))
    for _ in range(60):
        masks = native.action_masks()
        assert np.array_equal(masks, result[-1]["action_mask"])
        actions = (rng.random(masks.shape) + 0.7 * masks).argmax(axis=1)  # now and then, a forfeit
        _, _, terminated, truncated, info = result = native.step(actions)
        terminated = terminated | truncated
        assert data_equivalence(result, sync.step(actions))
        endings += terminated.sum()
        forfeits += info.get("final_info", info)["illegal_move"].sum()
        if mode is AutoresetMode.DISABLED and terminated.any():
            with pytest.raises(ResetNeeded):
                native.step(actions)
            result = native.reset(options={"reset_mask": terminated})
            expected = sync.reset(options={"reset_mask": terminated})
            assert data_equivalence(result[0], expected[0])
            assert data_equivalence(result[1]["_seat"], expected[1]["_seat"])
    assert endings > forfeits > 0


def test_a_pool_is_drawn_from_by_weight_for_each_seat_and_game():
    never, lowest = Lowest(), Lowest()
    pool = [(never, 0), (lowest, 1), ("medium", 3)]
    envs = gymnasium.make_vec(NAME, 2000, size=2, players=3, opponents=pool, seat=2)
    drawn = envs.reset(seed=0)[1]["opponents"]
    assert (drawn == 1).mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.04)
    assert (drawn == 1).all(axis=1).mean() == pytest.approx(1 / 16, abs=0.02)
    assert not never.seats
    first_lines = np.array([envs.game(game).moves[0] for game in range(200)])
    assert not first_lines[drawn[:200, 0] == 1].any()
    assert first_lines[drawn[:200, 0] == 2].any()


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize(
    "change",
    [
        lambda env, new: env.unwrapped.set_opponents([new]),
        lambda env, new: setattr(env, "opponents", {new: 1}),
    ],
)
def test_new_opponents_play_from_the_next_game_on(make, change):
    old, new = Lowest(), Lowest()
    env = make(NAME, size=2, opponents=old, seat=0)
    _, info = env.reset(seed=0)
    for _ in range(3):
        change(env, new)
    with pytest.raises(SettingError, match="do not fit"):
        env.set_opponents(["easy", "easy"])
    env.step(info["action_mask"].argmax(axis=-1))
    assert (old.seats, new.seats) == ({1}, set())
    old.seats.clear()
    env.step(env.reset()[1]["action_mask"].argmax(axis=-1))
    assert (old.seats, new.seats) == (set(), {1})
    assert new in env.opponents


def test_opponents_that_no_game_needs_are_let_go():
    env, watched = gymnasium.make(NAME, size=2), []
    for _ in range(6):
        env.set_opponents({(snapshot := Lowest()): 1, "easy": 1})
        watched.append(weakref.ref(snapshot))
        episode(env)
    assert [each() is not None for each in watched] == [False] * 5 + [True]


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_call_and_the_attributes_are_gymnasiums(mode):
    envs = gymnasium.make_vec(NAME, 2, mode, size=3, seat=1)
    envs.set_attr("opponents", ["random", lowest := Lowest()])
    assert envs.get_attr("opponents") == ("random", lowest)
    envs.set_attr("np_random", [np.random.default_rng(seed) for seed in (1, 2)])
    _, info = envs.reset()
    single = gymnasium.make(NAME, size=3, seat=1, opponents="random")
    single.np_random = np.random.default_rng(1)
    single.reset()
    assert [game.moves for game in envs.get_attr("game")] == [single.game.moves, [0]]
    assert np.array_equal(envs.call("action_masks"), info["action_mask"])
    assert envs.call("set_opponents", {"hard": 1}) == (None, None)
    assert envs.get_attr("opponents") == ({"hard": 1},) * 2
    envs.set_attr("note", 3)
    assert envs.get_attr("note") == (3, 3)
    with pytest.raises(AttributeError):
        envs.call("nothing")
    with pytest.raises(ValueError, match="2"):
        envs.set_attr("opponents", ["hard"])


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_generator_that_is_assigned_seeds_the_games(make):
    def first_position(seed):
        env.np_random = np.random.default_rng(seed)
        return env.reset()[0].tolist()

    env = make(NAME, opening=8)
    env.reset(seed=0)
    assert first_position(1) == first_position(1) != first_position(2)


def test_games_begin_with_random_safe_lines():
    envs = gymnasium.make_vec(NAME, 60, size=3, start="icelandic", opening=(2, 4))
    envs.reset(seed=0)
    games = envs.get_attr("game")
    assert {len(game.moves) for game in games} == {2, 3, 4}
    assert len({game.key() for game in games}) > 40
    assert not any(chain.is_open for game in games for chain in game.chains())
    tight = gymnasium.make_vec(NAME, 60, size=1, players=4, opening=2)
    assert tight.reset(seed=0)[1]["action_mask"].any(axis=1).all()


def test_a_game_starts_from_a_set_up():
    env = gymnasium.make(NAME, size=(1, 2), start="1x2:2:1010110:0.:1", reward="boxes")
    for seed in range(4):
        rewards, info = episode(env, seed)
        assert (rewards[-1], info["seat"], info["scores"].tolist()) == (1, 1, [1, 1])


def test_the_vector_env_takes_a_seed_for_each_game():
    envs = gymnasium.make_vec(NAME, 3, players=4, seat=3)
    envs.reset(seed=[5, None, 5])
    assert envs.game(0).moves == envs.game(2).moves != envs.game(1).moves


@pytest.mark.parametrize(
    "call",
    [
        lambda envs: envs.step([0]),
        lambda envs: envs.step([0.0, 1.0]),
        lambda envs: envs.reset(seed=[1]),
        lambda envs: envs.reset(seed=-1),
        lambda envs: envs.reset(options={"reset_mask": np.array([0, 1])}),
        lambda envs: gymnasium.make_vec(NAME, 0),
        lambda envs: gymnasium.make_vec(NAME, 2, autoreset_mode="sometimes"),
    ],
)
def test_the_vector_env_refuses_bad_arguments(call):
    envs = gymnasium.make_vec(NAME, 2)
    envs.reset()
    with pytest.raises(SettingError):
        call(envs)


def test_gymnasiums_vector_wrappers_work_and_old_results_are_kept():
    native = gymnasium.make_vec(NAME, 3, size=1, seat=1, render_mode="ansi")
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(native)
    first = _, info = envs.reset(seed=0)
    kept = copy.deepcopy(first)
    for _ in range(2):
        *_, info = envs.step(info["action_mask"].argmax(axis=1))
    assert (info["episode"]["r"].tolist(), info["episode"]["l"].tolist()) == ([1] * 3, [2] * 3)
    assert ["Blue wins" in frame for frame in envs.render()] == [True] * 3
    assert data_equivalence(first, kept)
