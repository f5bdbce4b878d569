"""What every layer needs, and no user does: kernels, seeds, files, waiting and escaping."""
