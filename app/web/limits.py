"""What one server allows. docs/web.md states the same figures."""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

HOUR = 3600


class Rate(NamedTuple):
    """Up to `burst` at once, and after that `per_second`."""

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
    """Processes in each of the agent pool's groups."""
    queued_requests: int = 64
    idle_game_seconds: float = 24 * HOUR
    idle_room_seconds: float = 2 * HOUR
    """For a lobby or a finished game."""
    host_away_seconds: float = 10
    """Long enough for a reload. After that, somebody who is present stands in."""


class TokenBucket:
    """A token bucket."""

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
        """Takes one, if there is one to take."""
        if self.is_empty:
            return False
        self._left -= 1
        return True


class TokenBuckets:
    """A bucket for each address. The longest unused are forgotten, to bound the memory."""

    REMEMBERED = 10_000

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._recent: OrderedDict[str, TokenBucket] = OrderedDict()

    def __getitem__(self, address: str) -> TokenBucket:
        bucket = self._recent.pop(address, None) or TokenBucket(self._rate)
        self._recent[address] = bucket
        if len(self._recent) > self.REMEMBERED:
            self._recent.popitem(last=False)
        return bucket
