"""The expert: the network, tree search and the exact solver together."""
