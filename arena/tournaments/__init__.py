"""Tournaments: who meets whom, the games, their statistics, and the reports."""
