"""The trained network: its inputs, its weights and the agent that plays them."""

from dab_agents.ppo.agent import PPOAgent

__all__ = ["PPOAgent"]
