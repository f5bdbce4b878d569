"""The trained agents that ship, as data files."""

__all__: list[str] = []
