"""Games that tests of several parts use."""

_THROWN_AWAY = """
    54 52 8 25 48 39 58 19 41 32 49 51 2 27 22 11 9 29 36 21 38 45 44 30 26 10 35 31 28 47
    42 3 24 59 53 34 33 4 7 12 17 50 16 43 15 20 55 56 57 23 18 14 46 40 13 0 5 37 6 1
"""
THROWN_AWAY_GAME = [int(line) for line in _THROWN_AWAY.split()]
"""5×5 with three players. The first loses its chance at move 36, though not against Hards."""

_KINGMAKER = """
    42 55 53 7 45 54 22 56 23 52 50 13 44 47 35 36 5 28 15 34 6 11 32 8 59 0 14 48 41 29
    24 58 57 27 19 46 18 51 17 12 26 21 33 2 3 9 40 4 39 38 37 10 43 16 49 20 25 1 31 30
"""
KINGMAKER_GAME = [int(line) for line in _KINGMAKER.split()]
"""5×5 with three players. The first cannot win, and at move 46 hands the second a chain of 11."""
