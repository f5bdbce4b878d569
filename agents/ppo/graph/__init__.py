"""The graph network: its features and their encoding, its kernels, and their torch twin."""
