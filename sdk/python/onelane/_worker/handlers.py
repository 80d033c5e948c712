"""What a worker calls for each kind."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._errors import InvalidError
from .._json import Json
from .._kinds import Kind

if TYPE_CHECKING:
    from .job import Job

Function = Callable[["Job[Any]"], object]
Handlers = Mapping[Any, Function]  # by name or Kind, which the key of a Mapping cannot say without refusing each alone


@dataclass(frozen=True, slots=True, eq=False)
class Handler:
    function: Callable[[Any], object]
    is_async: bool
    decode: Callable[[Json], object] | None
    queue: str
    batch_size: int  # 0 if it takes one job
    max_wait: float


def make_handler(
    kind: str | Kind[Any], function: Callable[[Any], object], batch_size: int = 0, max_wait: float = 0
) -> Handler:
    field = f"handlers[{kind!r}]"
    if not callable(function):
        raise InvalidError.of(field, "must be a function that takes a job")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError.of(field, "is a generator, so calling it would do nothing")
    decode, queue = (kind.decode, kind.queue) if isinstance(kind, Kind) else (None, "default")
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    return Handler(function, is_async, decode, queue, batch_size, max_wait)
