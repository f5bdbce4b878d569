"""How the server says no."""

from enum import StrEnum

from dab_env.errors import DabError


class Reason(StrEnum):
    """Why a request was refused, for programs. People read the message."""

    INVALID = "invalid"
    FORBIDDEN = "forbidden"
    ILLEGAL = "illegal"
    UNKNOWN = "unknown"
    FULL = "full"
    STARTED = "started"
    TOO_BIG = "too_big"
    TOO_FAST = "too_fast"
    BUSY = "busy"
    FAILED = "failed"


_HTTP_STATUS = {
    Reason.INVALID: 400,
    Reason.FORBIDDEN: 403,
    Reason.UNKNOWN: 404,
    Reason.ILLEGAL: 409,
    Reason.FULL: 409,
    Reason.STARTED: 409,
    Reason.TOO_BIG: 413,
    Reason.TOO_FAST: 429,
    Reason.BUSY: 503,
    Reason.FAILED: 503,
}


class Refusal(DabError):
    """A request that changed nothing, with a sentence that the page can show as it is."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    @property
    def http_status(self) -> int:
        """The status of an HTTP response that carries this refusal."""
        return _HTTP_STATUS[self.reason]

    def as_message(self) -> dict[str, str]:
        """The body of that response, and the message on a socket."""
        return {"type": "refused", "reason": self.reason, "message": str(self)}
