"""Masked self-play PPO in one file, for two to four players. Copy it, and change what you like.

    python examples/selfplay_ppo.py --size 3 --minutes 3

The collector plays the games and `estimate_advantages` follows each seat through them, so nothing
here needs to know that a capture keeps the turn. The reward is the function `reward` below.
"""

import time
from dataclasses import dataclass

import numpy as np
import torch
import tyro
from torch import nn
from torch.distributions import Categorical

from dab_agents.ppo import TorchAgent
from dab_arena import evaluate
from dab_train import Collector, Rollout, estimate_advantages


@dataclass
class Args:
    size: int = 3
    players: int = 2
    minutes: float = 3
    seed: int = 1
    games: int = 256
    """Whole games in each rollout."""
    learning_rate: float = 2e-3
    gamma: float = 1.0
    gae_lambda: float = 0.7
    update_epochs: int = 2
    minibatch_size: int = 512
    clip_coef: float = 0.2
    ent_coef: float = 0.02
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    eval_games: int = 1000


def reward(rollout: Rollout) -> np.ndarray:
    """A row for each decision, and a column for each seat, counted from the one that moved."""
    points = rollout.win_shares + 0.1 * rollout.boxes
    return 2 * (points - points.mean(axis=1, keepdims=True))


class ActorCritic(nn.Module):
    def __init__(self, observation_shape: tuple[int, ...], lines: int, players: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(observation_shape[0], 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        )
        self.actor, self.critic = nn.Linear(128, lines), nn.Linear(128, players)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.body(observations)
        return self.actor(hidden), self.critic(hidden)

    def policy_and_values(self, observations, masks) -> tuple[Categorical, torch.Tensor]:
        logits, values = self(torch.as_tensor(observations).float())
        logits = logits.masked_fill(~torch.as_tensor(masks), -1e9)
        return Categorical(logits=logits, validate_args=False), values

    @torch.no_grad()
    def act(self, observations, masks) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        policy, values = self.policy_and_values(observations, masks)
        actions = policy.sample()
        return actions, policy.log_prob(actions), values


def update(model: ActorCritic, optimizer, rollout: Rollout, rewards, args: Args) -> None:
    advantages, returns = estimate_advantages(rollout, rewards, args.gamma, args.gae_lambda)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    arrays = rollout.observations, rollout.masks, rollout.actions, rollout.log_probs
    data = [torch.as_tensor(array) for array in (*arrays, advantages, returns)]

    for _ in range(args.update_epochs):
        for rows in torch.randperm(len(rollout)).split(args.minibatch_size):
            observations, masks, actions, old_log_probs, advantage, target = (x[rows] for x in data)
            policy, values = model.policy_and_values(observations, masks)

            ratio = (policy.log_prob(actions) - old_log_probs).exp()
            clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
            policy_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
            value_loss = (values - target).square().mean()
            entropy = policy.entropy().mean()
            loss = policy_loss + args.vf_coef * value_loss - args.ent_coef * entropy

            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), args.max_grad_norm)
            optimizer.step()


def train(args: Args, reward=reward) -> TorchAgent:
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # more do not help a network this small
    view = {"observation": "flat", "chain_features": True}
    collector = Collector(
        args.size,
        args.players,
        games=args.games,
        random_start=args.size**2,  # so that it meets more than its own favourite openings
        seed=args.seed,
        **view,
    )
    model = ActorCritic(collector.observation_shape, collector.lines, args.players)
    optimizer = torch.optim.Adam(model.parameters(), args.learning_rate)
    agent = TorchAgent(model, **view)  # it shares the model, so it improves with it

    rollout = collector.collect(model.act)  # the first call compiles, so the clock starts after it
    start, steps, next_report = time.monotonic(), 0, 0.1
    while (progress := (time.monotonic() - start) / 60 / args.minutes) < 1:
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - progress)
        update(model, optimizer, rollout, reward(rollout), args)
        steps += len(rollout)
        rollout = collector.collect(model.act)
        if progress >= next_report:
            next_report += 0.1
            print(f"{steps:>12,} steps: {against_medium(agent, args, 200, seed=0)}", flush=True)
    return agent


def against_medium(agent: TorchAgent, args: Args, games: int, seed: int) -> str:
    game = {"size": args.size, "players": args.players}
    rate = evaluate(agent, "medium", **game, games=games, seed=seed).win_rate
    return f"wins {rate.value:.1%} against medium (95%: {rate.low:.1%} to {rate.high:.1%})"


if __name__ == "__main__":
    args = tyro.cli(Args)
    print("In the end it", against_medium(train(args), args, args.eval_games, seed=1))
