"""Jobs that run one at a time for each key, in order, across machines."""

from ._durations import Duration
from ._endings import Permanent, RetryIn, Snooze, Stopped
from ._errors import (
    DuplicateError,
    ForbiddenError,
    InvalidError,
    KeyBusyError,
    LaneFullError,
    LeaseLostError,
    NotEmptyError,
    NotFoundError,
    OnelaneError,
    OutOfTurnError,
    RequestIdReusedError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    UnsupportedError,
    WrongStateError,
)

__all__ = [
    "DuplicateError",
    "Duration",
    "ForbiddenError",
    "InvalidError",
    "KeyBusyError",
    "LaneFullError",
    "LeaseLostError",
    "NotEmptyError",
    "NotFoundError",
    "OnelaneError",
    "OutOfTurnError",
    "Permanent",
    "RequestIdReusedError",
    "RetryIn",
    "Snooze",
    "Stopped",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
    "UnsupportedError",
    "WrongStateError",
]
