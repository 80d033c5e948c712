"""Decorators that make one coroutine into a blocking method of `Client` and an awaitable one of `AsyncClient`."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from types import MethodType
from typing import Any, ClassVar, Concatenate, Generic, Literal, ParamSpec, Protocol, TypeVar, overload

from ._background import run, run_async
from ._json import Json
from ._link import Link

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound="Caller")


class Caller:
    """The base of both clients."""

    _link: Link


class _Blocking(Protocol):
    _blocks: ClassVar[Literal[True]]


class _Awaited(Protocol):
    _blocks: ClassVar[Literal[False]]


class call(Generic[P, R]):
    """A method that runs on the background thread."""

    def __init__(self, method: Callable[Concatenate[C, P], Coroutine[Any, Any, R]]) -> None:
        self._method: Callable[..., Coroutine[Any, Any, R]] = method

    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: _Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: _Blocking | _Awaited | None, owner: type) -> object:
        def blocking(client: Caller, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return run(self._method(client, *args, **kwargs))

        async def awaited(client: Caller, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return await run_async(self._method(client, *args, **kwargs))

        return _bind(self._method, blocking, awaited, client, owner)


class listing(Generic[P, R]):
    """A method that yields pages on the background thread. Its callers see the items."""

    def __init__(self, method: Callable[Concatenate[C, P], AsyncIterator[list[R]]]) -> None:
        self._method: Callable[..., AsyncIterator[list[R]]] = method

    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, Iterator[R]]: ...
    @overload
    def __get__(self, client: _Awaited, owner: type) -> Callable[P, AsyncIterator[R]]: ...
    def __get__(self, client: _Blocking | _Awaited | None, owner: type) -> object:
        def blocking(client: Caller, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
            source = self._method(client, *args, **kwargs)
            while (page := run(_next(source))) is not None:
                yield from page

        async def awaited(client: Caller, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
            source = self._method(client, *args, **kwargs)
            while (page := await run_async(_next(source))) is not None:
                for item in page:
                    yield item

        return _bind(self._method, blocking, awaited, client, owner)


async def pages(link: Link, path: str, name: str, query: Mapping[str, object]) -> AsyncIterator[list[Json]]:
    """Follow a listing's cursor to its end."""
    cursor = None
    while cursor != "":
        page = await link.server.call("GET", path, query={**query, "limit": 200, "cursor": cursor})
        yield page[name] or []
        cursor = page.get("next_cursor", "")


async def _next(source: AsyncIterator[list[R]]) -> list[R] | None:
    return await anext(source, None)


def _bind(
    method: Callable[..., object],
    blocking: Callable[..., object],
    awaited: Callable[..., object],
    client: object,
    owner: type,
) -> object:
    """Give one of the two the method's name, signature and docstring, as help() and mocks look for them."""
    chosen = blocking if getattr(owner, "_blocks", False) else awaited
    functools.update_wrapper(chosen, method)
    return chosen if client is None else MethodType(chosen, client)
