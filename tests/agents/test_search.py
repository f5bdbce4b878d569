"""Tree search, against the truth and with every kind of network."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pytest
import torch
from brute_force import line_values, position
from plain_game import PlainGame

from dab_agents import make_agent
from dab_agents.expert import Expert
from dab_agents.external.base import Forfeit
from dab_agents.networks.baselines import MLP, ResNet
from dab_agents.networks.checkpoint import load_checkpoint, save_checkpoint
from dab_agents.networks.shipped import shipped_path
from dab_agents.networks.spec import find_code
from dab_agents.networks.torch_agent import TorchAgent
from dab_agents.search import MCTS
from dab_agents.search.greed import estimate_greed
from dab_arena import evaluate
from dab_env import Batch, Game, IllegalMoveError, SettingError
from dab_env.rewards import Reward


class Ignorant:
    """Knows nothing, so whatever the search finds is its own work."""

    def evaluate(self, batch):
        masks = batch.masks()
        wins = np.full((len(batch), batch.players), 1 / batch.players)
        return masks / masks.sum(1, keepdims=True), wins


class Changed(Ignorant):
    def __init__(self, change):
        self.change = change

    def evaluate(self, batch):
        return self.change(*super().evaluate(batch))


class Wrapped(MLP):
    def __init__(self, change):
        super().__init__(Batch(1, 2).observe().shape[1:], 12, 2)
        self.change = change

    def forward(self, observations):
        return self.change(*super().forward(observations))


def positions(size, lines_left, count, players=2):
    """Half of them were played carelessly, and so have boxes on offer."""
    return [position(size, lines_left, seed, players, careful=seed % 2) for seed in range(count)]


def final_leads(game):
    lead = game.scores[game.to_move] - game.scores[1 - game.to_move]
    return {line: lead + value for line, value in line_values(game).items()}


def max_n(game, reward="win"):
    """For each line, every share that the mover may get if all seats play best.

    A seat wants the largest share, and in the ordinary game then the most boxes. It may be
    indifferent.
    """
    plain = PlainGame(game.size, game.players)
    beside = {line: plain.boxes_beside(line) for line in game.legal_moves()}

    @functools.cache
    def shares(scores):
        return Reward(reward)([scores])[0].round(6).tolist()

    def after(undrawn, mover, scores, line):
        rest = undrawn - {line}
        closed = sum(not plain.sides[box] & rest for box in beside[line])
        scores = tuple(each + closed * (seat == mover) for seat, each in enumerate(scores))
        return endings(rest, mover if closed else (mover + 1) % game.players, scores)

    @functools.cache
    def endings(undrawn, mover, scores):
        if not undrawn:
            return {scores}
        options = [after(undrawn, mover, scores, line) for line in undrawn]
        ends = set().union(*options)
        worth = {end: (shares(end)[mover], end[mover] * (reward == "win")) for end in ends}
        assured = max(min(map(worth.get, option)) for option in options)
        return {end for end in worth if worth[end] >= assured}

    start = frozenset(game.legal_moves()), game.to_move, tuple(game.scores)
    return {line: {shares(end)[game.to_move] for end in after(*start, line)} for line in start[0]}


@pytest.mark.parametrize(("size", "lines_left"), [((3, 3), 11), ((2, 4), 10), ((2, 2), 9)])
def test_it_finds_the_result_of_perfect_play(size, lines_left):
    games = positions(size, lines_left, 30)
    result = MCTS(Ignorant(), sims=1500, seed=0).search(Batch.of(*games))
    mattered = 0
    for game, line, policy, values in zip(
        games, result.lines, result.policy, result.values, strict=True
    ):
        signs = {line: np.sign(lead) for line, lead in final_leads(game).items()}
        best = max(signs.values())
        assert signs[line] == signs[policy.argmax()] == best
        assert values == pytest.approx([(1 + best) / 2, (1 - best) / 2], abs=0.05)
        mattered += min(signs.values()) < best
    assert mattered >= 10


@pytest.mark.parametrize("players", [3, 4])
def test_in_self_play_it_finds_the_move_of_max_n(players):
    games = positions((3, 3), 8, 40, players)
    result = MCTS(Ignorant(), sims=600, seed=0).search(Batch.of(*games), noise=True)
    mattered = 0
    for game, line, values in zip(games, result.lines, result.values, strict=True):
        shares = max_n(game)
        assured = max(map(min, shares.values()))
        assert max(shares[line]) >= assured
        assert min(abs(values[0] - share) for share in shares[line]) < 0.1
        mattered += min(map(max, shares.values())) < assured
    assert mattered >= 8


def against_greedy_rivals(game):
    """By line: the mover's share if the others play as Medium does, and the least it can get."""
    seat, sides = game.to_move, PlainGame(game.size, game.players).sides

    def closed(undrawn, line):
        return sum(box & undrawn == {line} for box in sides)

    def gift(undrawn):
        line = next((line for line in undrawn if closed(undrawn, line)), None)
        return 0 if line is None else closed(undrawn, line) + gift(undrawn - {line})

    def after(undrawn, mover, scores, line):
        boxes = closed(undrawn, line)
        scores = tuple(each + boxes * (own == mover) for own, each in enumerate(scores))
        return worth(undrawn - {line}, mover if boxes else (mover + 1) % game.players, scores)

    @functools.cache
    def worth(undrawn, mover, scores):
        if not undrawn:
            return np.full(2, Reward()([scores])[0, seat])
        options = np.array([after(undrawn, mover, scores, line) for line in undrawn])
        if mover == seat:
            return options.max(0)
        costs = np.array([-1 if closed(undrawn, x) else gift(undrawn - {x}) for x in undrawn])
        return np.array([options[costs == costs.min(), 0].mean(), options[:, 1].min()])

    undrawn = frozenset(game.legal_moves())
    return {line: after(undrawn, seat, tuple(game.scores), line) for line in undrawn}


def played_by(names, lines_left, count):
    """3×3 games that these agents have played until that many lines are left."""
    for seed in range(count):
        game, seats = Game(3, len(names)), [make_agent(name, seed) for name in names]
        while game.lines_left > lines_left:
            game.play(seats[game.to_move].choose(game))
        yield game


@pytest.mark.parametrize("players", [3, 4])
@pytest.mark.slow
def test_it_answers_the_rivals_that_it_has_seen_and_misses_no_sure_win(players):
    games = list(played_by(["medium"] * players, 10, 20))
    result = MCTS(Ignorant(), sims=1000, seed=0).search(Batch.of(*games))
    regrets, stakes = [], []
    for game, line in zip(games, result.lines, strict=True):
        shares = against_greedy_rivals(game)
        best, assured = np.max(list(shares.values()), 0)
        assert assured < 1 or shares[line][1] == 1
        regrets.append(best - shares[line][0])
        stakes.append(best - np.mean([share for share, _ in shares.values()]))
    assert np.mean(regrets) < 0.005 and np.mean(stakes) > 0.05


def test_it_tells_a_greedy_rival_from_one_that_plays_like_its_network():
    games = played_by(["medium", "medium", "ppo"], 12, 30)
    batch = Batch.of(*(game for game in games if game.to_move == 0))
    greed = estimate_greed(batch, make_agent("ppo"))
    assert greed[:, 1].mean() > greed[:, 2].mean() + 0.2
    set_up = Batch.of(Game(3, 3, start="swedish"))
    assert estimate_greed(set_up, make_agent("ppo"))[0, 1:] == pytest.approx(0.5)


def exactly_three(scores):
    """Neither more nor fewer boxes are better, so no rule of the ordinary game holds."""
    distance = abs(scores - 3)
    nearest = distance == distance.min(1, keepdims=True)
    return nearest / nearest.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("reward", "players"),
    [("misere", 2), ("boxes", 2), (exactly_three, 2), ("misere", 3), ("rank", 3), ("teams", 4)],
)
def test_under_another_reward_it_finds_the_best_of_all_the_lines(reward, players):
    games = positions((3, 3), 5, 40, players)
    result = MCTS(Ignorant(), 1500, seed=0, reward=reward).search(Batch.of(*games))
    mattered = 0
    for game, line, values in zip(games, result.lines, result.values, strict=True):
        shares = max_n(game, reward)
        assured = max(map(min, shares.values()))
        assert max(shares[line]) >= assured
        assert min(shares[line]) - 0.1 < values[0] < max(shares[line]) + 0.1
        mattered += min(map(max, shares.values())) < assured
    assert mattered >= 5


def test_under_another_reward_boxes_break_no_tie():
    batch = Batch.of(*positions((3, 3), 5, 10))
    search = MCTS(Ignorant(), 200, 0, lambda scores: np.full(scores.shape, 0.5))
    assert np.allclose(search.search(batch).line_values[batch.masks() == 1], 0.5, atol=1e-6)


def trained_for(reward, path):
    checkpoint = load_checkpoint(shipped_path((3, 3), 2))
    history = [*checkpoint.history, {"config": {"reward": reward}}]
    save_checkpoint(path, dataclasses.replace(checkpoint, history=history))
    return path


def test_a_run_is_searched_by_its_own_reward_and_the_expert_refuses_it(tmp_path):
    path = trained_for("misere", tmp_path / "net")
    batch, seeds = Batch.of(*positions((3, 3), 8, 10)), range(10)
    lines = make_agent(f"mcts:{path}").choose_batch(batch, seeds=seeds)
    assert (lines == MCTS(make_agent("ppo"), reward="misere").search(batch, seeds).lines).all()
    assert (lines == MCTS(make_agent(f"ppo:{path}")).search(batch, seeds).lines).all()
    assert (lines != make_agent("mcts").choose_batch(batch, seeds=seeds)).any()
    with pytest.raises(SettingError, match="trained for the reward misere"):
        make_agent(f"expert:network={path}")


def test_a_checkpoint_never_runs_its_reward(tmp_path):
    code = tmp_path / "mine.py"
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    path = trained_for(f"py:{code}:fewest", tmp_path / "net")
    with pytest.raises(SettingError, match=r"name its reward: add reward=py:"):
        make_agent(f"mcts:{path}")
    assert not (tmp_path / "ran").exists()


def test_a_modules_own_evaluate_is_never_called():
    class ActorCritic(MLP):
        def evaluate(self, observations, actions):
            raise AssertionError

    MCTS(ActorCritic(Batch(1, 2).observe().shape[1:], 12, 2), sims=2).choose(Game(2))


def test_the_leaves_of_many_games_go_to_the_network_together():
    sizes = []
    MCTS(Changed(lambda p, v: sizes.append(len(p)) or (p, v)), 16).search(Batch(1000, 3))
    assert sizes == [1000, 16_000]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_networks_values_go_to_the_right_seats(players):
    """The network favours seat 1 whoever moves, before and after captures."""

    class Partial(Ignorant):
        def evaluate(self, batch):
            return super().evaluate(batch)[0], np.eye(players)[(1 - batch.to_move) % players]

    batch = Batch.of(*positions((5, 5), 36, 20, players))
    result = MCTS(Partial(), sims=8, seed=0).search(batch)
    assert np.allclose(result.values, Partial().evaluate(batch)[1], atol=1e-5)
    assert ((np.nanmin(result.line_values, 1) > 0.9) == (batch.to_move == 1)).all()


def test_margins_are_the_boxes_still_to_come():
    games = [game for game in positions((3, 3), 9, 100) if max(final_leads(game).values()) < 0]
    result = make_agent("mcts:sims=500", 0).search(Batch.of(*games))
    # A lost game is searched to its end. A won one stops at the first proof, which is a bound.
    assert len(games) >= 5
    for game, margins in zip(games, result.margins, strict=True):
        lead = game.scores[game.to_move] - game.scores[1 - game.to_move]
        assert max(line_values(game).values()) - 1e-4 <= margins[0] < -lead
        assert margins[1] == pytest.approx(-margins[0], abs=1e-4)


def test_the_lines_of_a_chain_are_one_move_with_the_sum_of_their_priors():
    game = Game((1, 4), moves=[0, 1, 2, 4, 5, 6])  # a chain of three boxes, and a junction
    (chain,) = game.chains()
    result = MCTS(Ignorant(), sims=1, seed=0).search(Batch.of(game))
    assert np.flatnonzero(result.visits[0]).tolist() == sorted(chain.lines)
    assert np.ptp(result.policy[0, list(chain.lines)]) == 0


def test_a_free_capture_is_the_only_move():
    game = Game((1, 4), moves=[0, 1, 2, 4, 5, 6, 8])  # three boxes are on offer
    result = MCTS(Ignorant(), sims=200, seed=0).search(Batch.of(game))
    assert result.lines.tolist() == np.flatnonzero(result.policy).tolist() == [9]
    assert result.values.tolist() == [[1, 0]]
    assert result.margins is None


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("sims", [1, 2, 7, 16, 50])
def test_the_result_is_well_formed_at_every_stage(sims, players):
    batch = Batch.of(*(position((3, 4), left, left, players, left % 2) for left in range(1, 32)))
    before, legal = batch.masks(), batch.masks().view(bool)
    agent, seeds = make_agent(f"mcts:sims={sims}"), np.arange(len(batch))
    result = agent.search(batch, seeds)
    assert (batch.masks() == before).all()
    assert (result.lines == agent.choose_batch(batch, seeds=seeds)).all()
    assert (result.visits[seeds, result.lines] == result.visits.max(1)).all()
    assert not result.policy[~legal].any() and not result.visits[~legal].any()
    assert (np.isnan(result.line_values) == (result.visits == 0)).all()
    assert (result.visits.max(1) <= sims).all() and (result.visits.sum(1) >= sims).all()
    assert np.allclose(result.policy.sum(1), 1) and np.allclose(result.values.sum(1), 1)


def test_halving_spends_the_simulations_on_the_best_moves():
    visits = MCTS(Ignorant(), sims=64, seed=0).search(Batch(1)).visits[0]
    assert sorted(visits[visits > 0]) == [1] * 8 + [3] * 4 + [7] * 2 + [15] * 2


def test_with_noise_one_simulation_samples_the_prior():
    prior = np.arange(1, 13) / 78
    network = Changed(lambda probs, wins: (probs * prior, wins))
    lines = MCTS(network, sims=1, seed=0).search(Batch(4000, 2), noise=True).lines
    assert np.allclose(np.bincount(lines) / len(lines), prior, atol=0.02)


def test_a_result_depends_only_on_its_position_and_seed(monkeypatch):
    monkeypatch.setattr("dab_agents.search.mcts._BYTES_AT_ONCE", 1 << 20)  # so there are parts
    batch = Batch.of(*positions((3, 3), 15, 20)).take(np.arange(300) % 20)
    seeds, some = np.arange(len(batch)), [299, 3, 150]
    search = MCTS(make_agent("ppo"), sims=4)
    whole = search.search(batch, seeds, noise=True)
    alone = search.search(batch.take(some), seeds[some], noise=True)
    for found, expected in zip(alone, whole, strict=True):
        assert np.allclose(found, expected[some], atol=1e-5, equal_nan=True)
    assert (whole.lines[:20] != whole.lines[20:40]).any()


def test_it_searches_with_a_module_and_follows_its_weights():
    torch.manual_seed(0)
    batch = Batch.of(*positions((3, 3), 18, 4))
    module = ResNet(batch.observe("planes-v1").shape[1:], batch.line_count, 2)
    search, seeds = MCTS(module, sims=8), range(4)
    first = search.search(batch, seeds)
    assert first.margins.shape == (4, 2) and module.training
    with torch.no_grad():
        module.value[-1].bias[0] += 3
    assert not np.allclose(search.search(batch, seeds).values, first.values, atol=0.05)


def test_its_name_takes_a_users_checkpoint(tmp_path):
    code, path = f"py:{Path(__file__).parents[2] / 'examples/my_net.py'}:Net", tmp_path / "net"
    batch, seeds = Batch.of(*positions((3, 3), 18, 4)), range(4)
    module = find_code(code)(batch.observe().shape[1:], batch.line_count, 2)
    TorchAgent(module).save(path, size=3)
    agent = make_agent(f"mcts:{path},network={code},sims=8")
    expected = MCTS(module, sims=8).search(batch, seeds)
    assert np.allclose(agent.search(batch, seeds).policy, expected.policy)
    with pytest.raises(SettingError, match="takes only the game that it was made for"):
        agent.choose(Game(4))
    with pytest.raises(SettingError, match=r"name its network: mcts:.*,network=py:"):
        make_agent(f"mcts:{path}")


@pytest.mark.parametrize("players", [2, 3])
def test_the_expert_searches_with_a_users_network(players, tmp_path):
    code, path = f"py:{Path(__file__).parents[2] / 'examples/my_net.py'}:Net", tmp_path / "net"
    game = position((5, 5), 34, 1, players) if players > 2 else Game(5, moves=[0, 7])
    module = find_code(code)(Batch.of(game).observe().shape[1:], game.line_count, players)
    TorchAgent(module).save(path, 5, players)
    nodes = 130_000 if players > 2 else 5000  # With three, that allows play-outs.
    view = make_agent(f"expert:{path},network={code},nodes={nodes}", 0).assess(game)
    assert view == Expert(0, nodes=nodes, network=module).assess(game)
    assert view != Expert(0, nodes=nodes).assess(game)
    threaded = make_agent(f"expert:{path},network={code},seconds=0.01,threads=2")
    assert threaded.choose(game) in game.legal_moves()
    with pytest.raises(SettingError, match="takes only the game that it was made for"):
        threaded.assess(Game(4))
    with pytest.raises(SettingError, match=r"name its network: expert:.*,network=py:"):
        make_agent(f"expert:network={path}")
    with pytest.raises(SettingError, match="name the weights too"):
        make_agent(f"expert:network={code}")


class PolicyOnly(MLP):
    def forward(self, observations):
        return super().forward(observations)[0]


def test_a_checkpoint_with_no_values_is_refused(tmp_path):
    module = PolicyOnly(Batch(1, 2).observe().shape[1:], 12, 2)
    name = TorchAgent(module).save(tmp_path / "net", size=2)
    with pytest.raises(SettingError, match="no values"):
        make_agent(name.replace("ppo:", "mcts:", 1)).choose(Game(2))


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: make_agent("mcts:sims=0"), SettingError, "sims must be"),
        (lambda: MCTS(Ignorant(), sims=2.5), SettingError, "sims must be"),
        (lambda: MCTS(make_agent("hard")), SettingError, "a torch module, or an object with"),
        (lambda: MCTS(Ignorant), SettingError, "a torch module, or an object with"),
        (lambda: MCTS(Changed(lambda p, v: (p * np.nan, v))), Forfeit, "not finite"),
        (lambda: MCTS(Changed(lambda p, v: (p, v * np.nan))), Forfeit, "not finite"),
        (lambda: MCTS(Changed(lambda p, v: (p, v[:, 0]))), Forfeit, "gave shapes"),
        (lambda: MCTS(Changed(lambda p, v: (p, v - 0.5))), Forfeit, "sum to 1"),
        (lambda: MCTS(Wrapped(lambda p, v: (p * np.nan, v))), Forfeit, "not finite"),
        (lambda: MCTS(Wrapped(lambda p, v: (p, v * np.nan))), Forfeit, "not finite"),
        (lambda: MCTS(Wrapped(lambda p, v: (p, v[:, :1]))), SettingError, "values of shape"),
        (lambda: MCTS(Wrapped(lambda p, v: p)), SettingError, "no values"),
        (lambda: MCTS(MLP((9,), 24, 2)), SettingError, "cannot search with MLP"),
    ],
)
def test_a_bad_setting_or_network_gets_a_clear_error(make, error, words):
    with pytest.raises(error, match=words):
        make().choose(Game(2))


def test_a_finished_game_and_wrong_seeds_are_refused():
    search = MCTS(Ignorant())
    with pytest.raises(IllegalMoveError, match="over"):
        search.search(Batch.of(Game(1), Game(1, moves=range(4))))
    for seeds in ([1], [0.5, 1], [-1, 1]):
        with pytest.raises(SettingError, match="seed"):
            search.search(Batch(2, 1), seeds)


@pytest.mark.slow
def test_search_beats_its_own_network():
    assert evaluate("mcts:sims=32", "ppo", games=60, seed=3).win_rate.low > 0.6
