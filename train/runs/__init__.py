"""A run on disk, on the screen, and across processes."""
