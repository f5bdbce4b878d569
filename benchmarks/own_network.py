"""The collector beside a PettingZoo loop, and a module in batches beside one game at a time."""

import numpy as np
import torch
from measure import print_table, rate

import dab_env
from dab_agents.ppo import TorchAgent
from dab_arena import evaluate
from dab_env import Batch
from dab_train import Collector, estimate_advantages


def first_free_line(observations, masks):
    """Stands for a network that takes no time."""
    return masks.argmax(1), np.zeros(len(masks)), np.zeros((len(masks), 2))


def pettingzoo_game(env):
    env.reset()
    for _ in range(60):
        env.step(env.last()[0]["action_mask"].argmax())
    return 60


def collecting():
    env = dab_env.raw_env()
    yield "a loop over `raw_env`", f"{rate(lambda: pettingzoo_game(env)):,.0f}"
    for name, settings in {"planes": {}, "with chain features": {"chain_features": True}}.items():
        collector = Collector(5, games=256, **settings)
        steps = rate(lambda collector=collector: len(collector.collect(first_free_line)))
        yield f"`Collector`, 256 games, {name}", f"{steps:,.0f}"
    rollout = collector.collect(first_free_line)
    steps = rate(lambda: len(estimate_advantages(rollout, rollout.win_shares)[0]))
    yield "`estimate_advantages`", f"{steps:,.0f}"


class OneAtATime:
    def __init__(self, module):
        self.module = module

    @torch.no_grad()
    def choose(self, game):
        logits = self.module(torch.from_numpy(Batch.of(game).observe("flat")).float())[0].numpy()
        return np.where(game.mask(), logits, -np.inf).argmax()


def playing():
    torch.set_num_threads(1)
    layers = torch.nn.Linear(197, 128), torch.nn.ReLU(), torch.nn.Linear(128, 60)
    module = torch.nn.Sequential(*layers)
    single = rate(lambda: evaluate(OneAtATime(module), games=200).games)
    batched = rate(lambda: evaluate(TorchAgent(module, "flat"), games=2000).games)
    yield "`choose`, one game at a time", f"{single:,.0f}", "1×"
    yield "`TorchAgent`", f"{batched:,.0f}", f"{batched / single:.0f}×"


if __name__ == "__main__":
    print_table(["Collecting", "Steps a second"], collecting())
    print_table(["A small MLP against Medium", "Games a second", "Ratio"], playing())
