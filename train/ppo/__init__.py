"""Learning from them: advantages, the loss and the optimiser."""
