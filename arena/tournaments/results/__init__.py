"""From games to win rates, ratings and reports."""
