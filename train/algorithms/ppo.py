"""Proximal policy optimisation (Schulman et al., 2017)."""

from torch import Tensor

from dab_agents.networks.network import Network
from dab_agents.rewards import load_reward
from dab_env._internal.jit import Array
from dab_train.algorithms.actor_critic import ActorCritic, entropies, log_ratio, on_policy
from dab_train.algorithms.base import Outputs, Term
from dab_train.config import TrainConfig
from dab_train.guidance.labels import Labels
from dab_train.guidance.shortcuts import has_free_box
from dab_train.rollout import Rollout
from dab_train.samples import Samples

REPLAY_FROM = 0.1
"""A label is kept for replay if it cost this share of a game's budget."""
_MOST_LOG_RATIO = 3


class PPO(ActorCritic):
    """Samples its policy, and learns by the clipped surrogate objective."""

    settings = (
        *ActorCritic.settings,
        "win_weight",
        "clip",
        "entropy",
        "exploration",
        "search_nodes",
    )
    training_mode = False  # The ratio compares the policy that learns with the one that acted.

    @classmethod
    def unused_settings(cls, config: TrainConfig, network: Network) -> dict[str, str]:
        unused = super().unused_settings(config, network)
        if "margins" not in network.output_names:
            unused["win_weight"] = "without a margins output"
        if not load_reward(config.reward).is_win:
            unused["win_weight"] = "with another reward than win, which alone is the advantage"
        if not (config.guidance and (config.players == 2 or config.search_nodes)):
            unused["replay"] = "without labels from the solver or from search"
        if "policy" in config.losses or config.loss_weights.get("policy") == 0:
            unused["clip"] = "without PPO's own policy loss"
        for name in config.loss_weights.keys() & {"entropy", "exploration"}:
            unused[name] = "beside a loss weight for it"
        return unused

    def is_trivial(self, rollout: Rollout, labels: Labels) -> Array:
        if self.config.guidance or not self.reward.is_win:
            return super().is_trivial(rollout, labels)
        # Free captures are nearly half of its moves, and would drown the ones that decide.
        return has_free_box(rollout.played_positions)

    def worth_replaying(self, samples: Samples) -> Samples:
        was_costly = samples.arrays["label_costs"] >= REPLAY_FROM * (self.config.label_nodes or 0)
        return samples[samples.arrays["labelled"] & was_costly]

    def losses(self) -> dict[str, Term]:
        own: dict[str, Term] = {
            "policy": self.policy_loss,
            "entropy": entropy_loss,
            "exploration": exploration_loss,
        }
        return own | super().losses()

    def loss_weights(self) -> dict[str, float]:
        return {
            "entropy": (self.config.entropy or 0) * (1 - self.annealed * 2 / 3),
            "exploration": (self.config.exploration or 0) * (1 - self.annealed),
        }

    def policy_loss(self, outputs: Outputs, samples: Samples) -> Tensor:
        """The clipped surrogate objective, which gains nothing from a ratio beyond the clip."""
        ratio = log_ratio(outputs, samples).clamp(max=_MOST_LOG_RATIO).exp()
        clip = self.config.clip or 0
        clipped = ratio.clamp(1 - clip, 1 + clip)
        objective: Tensor = (ratio * samples.advantages).minimum(clipped * samples.advantages)
        return -objective.mean()

    def metrics(self, outputs: Outputs, samples: Samples) -> dict[str, Tensor]:
        metrics = super().metrics(outputs, samples)
        if self.config.clip is not None:
            change = log_ratio(outputs, samples)[on_policy(samples)].expm1()
            metrics["policy/clip_fraction"] = change.abs() > self.config.clip
        return metrics


def entropy_loss(outputs: Outputs, samples: Samples) -> Tensor:
    """The entropy bonus, negated."""
    by_row: Tensor = entropies(outputs) * ~samples.guided
    return -by_row.mean()


def exploration_loss(outputs: Outputs, samples: Samples) -> Tensor:
    """Cross-entropy from the uniform policy. Unlike entropy, it revives a move of probability 0."""
    log_probs = outputs["move_log_probs"]
    share_of_move = (outputs["log_probs"] - log_probs).detach().exp() * samples.masks
    uniform = share_of_move / share_of_move.sum(1, keepdim=True)
    by_row: Tensor = (uniform * log_probs).sum(1) * ~samples.guided
    return -by_row.mean()
