"""Playing and reading analyses in a terminal."""
