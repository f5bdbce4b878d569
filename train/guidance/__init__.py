"""Labels from the exact solver and from search."""
