"""PPO self-play."""

if __name__ != "dab_train":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_train, not as {__name__}")
