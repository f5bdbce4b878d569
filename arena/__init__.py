"""Who is stronger, and why: tournaments, ratings and game analysis."""

if __name__ != "dab_arena":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_arena, not as {__name__}")
