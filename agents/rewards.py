"""Rewards by name, including the `py:` names of users' functions."""

from dab_agents.networks.spec import find_code, name_of
from dab_env.rewards import Reward, RewardLike


def load_reward(reward: RewardLike) -> Reward:
    """The reward for a built-in name, a `py:` name or a function."""
    if isinstance(reward, str) and reward.startswith("py:"):
        return Reward(find_code(reward), reward)
    is_function = callable(reward) and not isinstance(reward, Reward)
    return Reward(reward, name_of(reward) if is_function else None)
