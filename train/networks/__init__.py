"""What the training loop needs from a network, for the graph network and for any torch module."""
