"""Trains a 5×5 agent and measures it: `python examples/train.py [MINUTES]`."""

import sys

from dab_arena import evaluate
from dab_train import TrainConfig, train

minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 3
run = train(TrainConfig(size=5, players=2, minutes=minutes, seed=1))
for opponent in ("easy", "medium", "hard"):
    rate = evaluate(run.agent, opponent, games=400, seed=2).win_rate
    print(f"against {opponent}: {rate.value:.1%} (95%: {rate.low:.1%} to {rate.high:.1%})")
