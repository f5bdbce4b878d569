"""AlphaZero (Silver et al., 2018), with Gumbel search (Danihelka et al., 2022)."""

from torch import Tensor

from dab_agents.networks.evaluator import Evaluator
from dab_agents.search import MCTS
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_train.algorithms.actor_critic import ActorCritic
from dab_train.algorithms.base import Outputs, Term, answer
from dab_train.rollout import Rollout
from dab_train.samples import Samples


class AlphaZero(ActorCritic):
    """Plays by tree search, and learns the search's policy. Every position is replayed."""

    settings = (*ActorCritic.settings, "sims")

    def act(self, policy: Evaluator, positions: Batch, seeds: Array) -> dict[str, Array]:
        search = MCTS(policy, self.config.sims or 1, reward=self.reward)
        result = search.search(positions, seeds, noise=True)
        chosen = answer(result.lines, result.policy, result.values, result.margins)
        return chosen | {"search_policy": result.policy}

    def extra_targets(self, rollout: Rollout) -> dict[str, Array]:
        return {"search_policy": rollout.answers["search_policy"]}

    def losses(self) -> dict[str, Term]:
        own: dict[str, Term] = {"policy": search_policy_loss}
        return own | super().losses()


def search_policy_loss(outputs: Outputs, samples: Samples) -> Tensor:
    """Cross-entropy from the search's policy."""
    by_row: Tensor = (samples.search_policy * outputs["log_probs"]).sum(1) * ~samples.guided
    return -by_row.mean()
