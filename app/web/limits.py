"""What one server allows. docs/play.md states the same figures."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

HOUR = 3600


class Rate(NamedTuple):
    """Allows `burst` events at once, and after that `per_second`."""

    burst: int
    per_second: float


@dataclass(frozen=True)
class Limits:
    """Limits "per address" are sized for several classes behind one school's router."""

    message_bytes: int = 4096
    messages_per_socket: Rate = Rate(200, 30)  # noqa: RUF009 - a tuple cannot change
    requests_per_address: Rate = Rate(5000, 200)  # noqa: RUF009
    wrong_codes_per_address: Rate = Rate(150, 0.5)  # noqa: RUF009
    rooms: int = 5000
    rooms_per_address: int = 1000
    sockets: int = 4000
    sockets_per_address: int = 2000
    sockets_per_player: int = 8
    hello_seconds: float = 10
    workers: int = 2
    """Processes in each group of workers."""
    queued_requests: int = 64
    idle_game_seconds: float = 24 * HOUR
    idle_room_seconds: float = 2 * HOUR
    """For a lobby or a finished game."""
    host_away_seconds: float = 10
    """Long enough for a reload. After that, a player who is present acts as the host."""
    stalled_seconds: float = 60
    """Without a change. After that, anybody may run the lobby, replace the player to move, or
    start a rematch."""


class TokenBucket:
    """Limits how often something may be done to a `Rate`."""

    def __init__(self, rate: Rate, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._clock = rate, clock
        self._left, self._counted_at = float(rate.burst), clock()

    @property
    def is_empty(self) -> bool:
        """Whether the next `spend` would fail."""
        now = self._clock()
        earned = (now - self._counted_at) * self._rate.per_second
        self._left, self._counted_at = min(self._left + earned, self._rate.burst), now
        return self._left < 1

    def spend(self) -> bool:
        """Counts an event, and returns whether the rate allows it."""
        if self.is_empty:
            return False
        self._left -= 1
        return True


def buckets_by_address(rate: Rate) -> Callable[[str], TokenBucket]:
    """Gives each address its own bucket. The longest unused are forgotten, to bound the memory."""
    return functools.lru_cache(10_000)(lambda _address: TokenBucket(rate))
