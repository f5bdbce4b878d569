"""Agents against perfect play: the exam, exploitability, and data sets of solved positions."""

from dab_arena.exact.suite import in_exam, masks_in_exam

__all__ = ["in_exam", "masks_in_exam"]
