"""Duelling DQN: `dab train --algorithm py:examples/dqn.py:DQN --no-guidance --size 3`.

Each seat treats the others as part of the game, so a transition goes from one of its decisions to
its next. That needs no signs, and works for two to four players. The trainer saves the attributes,
so the run resumes exactly.
"""

import numpy as np
from torch.nn import functional

from dab_train import Algorithm, ReplayBuffer, Samples, TargetNetwork


class DQN(Algorithm):
    settings = ()  # It obeys none of PPO's settings, so the trainer refuses them.

    def __init__(self, config, network, epsilon=0.1, reuse=2, target_every=10):
        super().__init__(config, network)
        self.epsilon, self.reuse, self.target_every = epsilon, reuse, target_every
        self.buffer = ReplayBuffer(50_000)
        self.target = TargetNetwork(network)
        self.updates = 0

    def act(self, policy, positions, seeds):
        """Draws the line of the highest Q, or with probability epsilon a random one."""
        rng = np.random.default_rng(seeds[0])
        best = policy.predict(positions).pick(0, seeds)
        masks = positions.masks()
        anything = (masks + rng.random(masks.shape)).argmax(1)
        explores = rng.random(len(positions)) < self.epsilon
        return {"actions": np.where(explores, anything, best)}

    def targets(self, rollout, labels, rng):
        """Links each decision to the same seat's next. Its last one is paid the seat's reward."""
        order = np.lexsort((rollout.plies, rollout.movers, rollout.games))
        following = np.empty_like(order)
        following[order] = np.roll(order, -1)
        is_same_game = rollout.games[following] == rollout.games
        is_same_seat = rollout.movers[following] == rollout.movers
        is_later = rollout.plies[following] > rollout.plies
        done = ~(is_same_game & is_same_seat & is_later)
        shares = self.reward(rollout.ends.scores)
        return Samples.of(
            rollout,
            rewards=done * shares[rollout.games, rollout.movers],
            done=done,
            next_positions=rollout.positions.take(following),
        )

    def update(self, samples, learner, rng):
        self.buffer.add(samples)
        size = self.config.minibatch
        for _ in range(max(self.reuse * len(samples) // size, 1)):
            batch = self.buffer.sample(size, rng)
            # In a duelling network, the highest Q of a position is its value.
            future = self.target.predict(batch.next_positions).wins[:, 0]
            returns = np.where(batch.arrays["done"], batch.arrays["rewards"], future)
            learner.step(batch.replace(returns=returns))
            self.updates += 1
            if self.updates % self.target_every == 0:
                self.target.update()

    def losses(self):
        return {"q": q_loss}


def q_loss(outputs, samples):
    """Q is the position's value plus the line's advantage over the best line, in log odds."""
    value = outputs["values"][:, 0] - outputs["values"][:, 1:].logsumexp(1)
    by_line = outputs["move_log_probs"]
    advantage = by_line.gather(1, samples.actions[:, None])[:, 0] - by_line.amax(1)
    return functional.binary_cross_entropy_with_logits(value + advantage, samples.returns)
