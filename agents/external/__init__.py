"""Agents from outside the project: Python objects, and programs that speak the line protocol."""

from dab_agents.external.base import Forfeit

__all__ = ["Forfeit"]
