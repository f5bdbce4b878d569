"""The game in the browser. `dab serve` is the way in; nothing here is a public interface."""

__all__: list[str] = []
