"""The learner's threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


class Threads:
    """The calling thread, and enough helpers to make `count`. They end once this is dropped."""

    def __init__(self, count: int) -> None:
        self.count, self._helpers = count, ThreadPoolExecutor(max(count - 1, 1))

    def map(self, work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
        """As the built-in `map`, for up to `count` items at once."""
        first, *others = zip(*arguments, strict=True)
        futures = [self._helpers.submit(work, *each) for each in others]
        return [work(*first), *(future.result() for future in futures)]
