"""Decorators that make one coroutine into a blocking method of `Client` and an awaitable one of `AsyncClient`."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Generic, Literal, ParamSpec, Protocol, TypeVar, overload

from ._background import run, run_async
from ._json import Json
from ._link import Link

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound="Caller")


class Caller:
    """The base of both clients. Each gets its own form of every `call` and `listing`, as a plain method."""

    _link: Link

    def __init_subclass__(cls) -> None:
        if "_blocks" not in vars(cls):
            return
        for name, member in inspect.getmembers(cls, lambda member: isinstance(member, call | listing)):
            chosen = member.blocking if vars(cls)["_blocks"] else member.awaited
            setattr(cls, name, functools.update_wrapper(chosen, member.method))


class _Blocking(Protocol):
    _blocks: ClassVar[Literal[True]]


class _Awaited(Protocol):
    _blocks: ClassVar[Literal[False]]


class call(Generic[P, R]):
    """A method that runs on the background thread."""

    def __init__(self, method: Callable[Concatenate[C, P], Coroutine[Any, Any, R]]) -> None:
        def blocking(client: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return run(method(client, *args, **kwargs))

        async def awaited(client: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return await run_async(method(client, *args, **kwargs))

        self.method, self.blocking, self.awaited = method, blocking, awaited

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: _Blocking, owner: type) -> Callable[P, R]: ...
        @overload
        def __get__(self, client: _Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
        def __get__(self, client: object, owner: type) -> object: ...


class listing(Generic[P, R]):
    """A method that yields pages on the background thread. Its callers see the items."""

    def __init__(self, method: Callable[Concatenate[C, P], AsyncIterator[list[R]]]) -> None:
        def blocking(client: C, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
            source = method(client, *args, **kwargs)
            while (page := run(_next(source))) is not None:
                yield from page

        async def awaited(client: C, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
            source = method(client, *args, **kwargs)
            while (page := await run_async(_next(source))) is not None:
                for item in page:
                    yield item

        self.method, self.blocking, self.awaited = method, blocking, awaited

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: _Blocking, owner: type) -> Callable[P, Iterator[R]]: ...
        @overload
        def __get__(self, client: _Awaited, owner: type) -> Callable[P, AsyncIterator[R]]: ...
        def __get__(self, client: object, owner: type) -> object: ...


async def pages(link: Link, path: str, name: str, query: Mapping[str, object]) -> AsyncIterator[list[Json]]:
    """Follow a listing's cursor to its end."""
    cursor = None
    while cursor != "":
        page = await link.server.call("GET", path, query={**query, "limit": 200, "cursor": cursor})
        yield page[name] or []
        cursor = page.get("next_cursor", "")


async def _next(source: AsyncIterator[list[R]]) -> list[R] | None:
    return await anext(source, None)
