"""Guidance: all that the trainer knows of the ordinary game, beyond its rules."""
