"""What people touch: the `dab` command, console play and the web game."""

if __name__ != "dab_app":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_app, not as {__name__}")
