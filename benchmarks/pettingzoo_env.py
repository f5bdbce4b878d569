"""`last()` and `step()` on 5×5, beside OpenSpiel through Shimmy."""

from collections.abc import Iterator

import numpy as np
from measure import print_table, rate
from pettingzoo import AECEnv
from shimmy import OpenSpielCompatibilityV0

import dab_env

SIZE, LINES = 5, 60


def steps_a_second(env: AECEnv) -> float:
    """Over whole random games, with their resets and the last steps that retire the agents."""
    rng = np.random.default_rng(0)

    def play() -> int:
        env.reset()
        lines = iter(rng.permutation(LINES).tolist())
        for _ in env.agent_iter():
            _, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else next(lines))
        return LINES

    return rate(play)


def rows() -> Iterator[list[str]]:
    board = {"num_rows": SIZE, "num_cols": SIZE}
    shimmy = steps_a_second(OpenSpielCompatibilityV0(game_name="dots_and_boxes", config=board))
    yield ["OpenSpiel through Shimmy", f"{shimmy:,.0f}", "1×"]
    for name, env in [
        ("`raw_env`", dab_env.raw_env(SIZE)),
        ("`raw_env` with chain features", dab_env.raw_env(SIZE, chain_features=True)),
        ("`env`, in PettingZoo's wrapper", dab_env.env(SIZE)),
    ]:
        ours = steps_a_second(env)
        yield [name, f"{ours:,.0f}", f"{ours / shimmy:.1f}×"]


if __name__ == "__main__":
    print_table(["Environment", "Steps a second", "Ratio"], rows())
