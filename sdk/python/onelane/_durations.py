"""Lengths of time, as users give them and as the server spells them."""

import re
from datetime import timedelta

from ._errors import InvalidError

Duration = timedelta | str | float
"""A `timedelta`, a string such as `"250ms"`, `"1h30m"` or `"7d"`, or a number of seconds. At most 3,650 days."""

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]+)?)({'|'.join(_UNITS)})")
_WHOLE = re.compile(rf"0|(?:{_PART.pattern})+")
_LONGEST = 3650 * 86400


def seconds(field: str, duration: Duration) -> float:
    """Read a duration, or refuse it by the name of its field."""
    if isinstance(duration, timedelta):
        length = duration.total_seconds()
    elif isinstance(duration, str) and _WHOLE.fullmatch(duration):
        length = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(duration))
    elif isinstance(duration, int | float) and not isinstance(duration, bool):
        length = duration
    else:
        raise InvalidError.of(field, f"{duration!r:.60} is not a duration, such as '30s', a timedelta or seconds")
    if not 0 <= length <= _LONGEST:
        raise InvalidError.of(field, "must be from 0 to 3,650 days")
    return length


def format_duration(field: str, duration: Duration) -> str:
    """Spell a duration for the server, to the microsecond."""
    micros = round(seconds(field, duration) * 1e6)
    return f"{micros}us" if micros % 1000 else f"{micros // 1000}ms"


def lease_seconds(lease: Duration) -> float:
    length = seconds("lease", lease)
    if not 0.1 <= length <= 86400:
        raise InvalidError.of("lease", "must be from 100 ms to 24 h")
    return length
