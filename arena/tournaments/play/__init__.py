"""Playing the games, and keeping them on disk as they finish."""
