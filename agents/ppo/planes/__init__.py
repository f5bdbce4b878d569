"""Torch networks on the environments' observations: `mlp`, `resnet`, and a user's own."""
