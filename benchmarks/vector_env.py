"""The learner's steps a second on 5×5, observations and masks included, as environments are added.

Ours has Medium inside. The peer is Gymnasium's SyncVectorEnv over OpenSpiel, against random play.
"""

import random
import time
from collections.abc import Iterator

import gymnasium
import numpy as np
import pyspiel
from gymnasium.vector import SyncVectorEnv, VectorEnv
from measure import print_table

SIZE, LINES = 5, 60
COUNTS = 10, 100, 1_000, 10_000
MOST_PEER_ENVIRONMENTS = 1_000
"""The peer steps its environments one by one, so more would only take longer to measure."""


class OpenSpielEnv(gymnasium.Env):
    """OpenSpiel's game from the first seat, with as little around it as Gymnasium allows."""

    def __init__(self) -> None:
        self.game = pyspiel.load_game("dots_and_boxes", {"num_rows": SIZE, "num_cols": SIZE})
        shape = (self.game.observation_tensor_size(),)
        self.observation_space = gymnasium.spaces.Box(0, 1, shape, np.float32)
        self.action_space = gymnasium.spaces.Discrete(LINES)

    def reset(self, *, seed=None, options=None):
        self.state = self.game.new_initial_state()
        return self.observe()

    def step(self, action):
        self.state.apply_action(action)
        while self.state.current_player() == 1:
            self.state.apply_action(random.choice(self.state.legal_actions()))
        observation, info = self.observe()
        return observation, self.state.player_return(0), self.state.is_terminal(), False, info

    def observe(self):
        mask = np.zeros(LINES, np.int8)
        mask[self.state.legal_actions()] = 1
        return np.array(self.state.observation_tensor(0), np.float32), {"action_mask": mask}


def steps_a_second(envs: VectorEnv) -> float:
    """Under a random policy, whose own time is left out, for a second and at least two games."""
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    _, _, ended, _, info = envs.step(info["action_mask"].argmax(axis=1))
    steps, calls, spent = 0, 0, 0.0
    while spent < 1 or calls < LINES:
        lines = (info["action_mask"] * (1 + rng.random((envs.num_envs, LINES)))).argmax(axis=1)
        steps += np.count_nonzero(~ended)  # A step that only resets a game does not count.
        start = time.process_time()
        _, _, ended, _, info = envs.step(lines)
        spent += time.process_time() - start
        calls += 1
    return steps / spent


def rows() -> Iterator[list[str]]:
    for count in COUNTS:
        ours = steps_a_second(gymnasium.make_vec("dab_agents:DotsAndBoxes-v0", count, size=SIZE))
        peer = ["not run", ""]
        if count <= MOST_PEER_ENVIRONMENTS:
            theirs = steps_a_second(SyncVectorEnv([OpenSpielEnv] * count))
            peer = [f"{theirs:,.0f}", f"{ours / theirs:.0f}×"]
        yield [f"{count:,}", f"{count / ours * 1000:.3f}", f"{ours:,.0f}", *peer]


if __name__ == "__main__":
    header = ["Environments", "Milliseconds a step", "Steps a second", "SyncVectorEnv", "Ratio"]
    print_table(header, rows())
