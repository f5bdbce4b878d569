"""Who plays whom, in which seats, and from which openings."""
