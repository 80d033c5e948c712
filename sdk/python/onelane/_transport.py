"""All of a gated transport that is the same for httpx and httpx2, which share no class."""

import asyncio
import contextlib
import logging
import os
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, MutableMapping
from concurrent.futures import Future
from typing import Generic, NotRequired, Protocol, TypedDict, TypeVar

from ._background import run, run_async, submit
from ._budgets import BudgetCheck
from ._durations import Duration
from ._errors import InvalidError, OnelaneError
from ._gate import Amounts, Gate
from ._json import Json
from ._meters import Meter, MeterName, meter_of
from ._options import refuse_unknown
from ._reading import Reading, parse_json

_log = logging.getLogger("onelane")


class _Url(Protocol):
    @property
    def path(self) -> str: ...


class _Request(Protocol):
    @property
    def url(self) -> _Url: ...
    @property
    def headers(self) -> MutableMapping[str, str]: ...


class _Response(Protocol):
    status_code: int

    @property
    def headers(self) -> MutableMapping[str, str]: ...
    def iter_bytes(self) -> Iterator[bytes]: ...
    def aiter_bytes(self) -> AsyncIterator[bytes]: ...
    def close(self) -> None: ...
    async def aclose(self) -> None: ...


Request = TypeVar("Request", bound=_Request)


class TransportOptions(TypedDict, Generic[Request]):
    """How a transport goes through its gate."""

    key: str | list[str] | tuple[str, ...] | Callable[[Request, Json], str | Iterable[str]]
    """A key, a pool of keys, or a function that finds either in a request and its JSON."""
    prefer: NotRequired[Callable[[Request, Json], str | None] | None]
    """Finds in a request and its JSON the key of the pool to take if it can start as soon as any."""
    meter: NotRequired[MeterName | Meter | None]
    """Says what a request will cost, and what its response has used."""
    headers: NotRequired[Callable[[str], Mapping[str, str]] | None]
    """Gives headers to set once the key is known, such as the credential of a pool's account."""
    wait: NotRequired[Duration | None]
    lease: NotRequired[Duration]


class Terms(Generic[Request]):
    """A transport's gate and options."""

    def __init__(self, gate: Gate, options: TransportOptions[Request]) -> None:
        refuse_unknown(options, TransportOptions.__annotations__)
        if not options.get("key"):
            raise InvalidError.of("key", "is required")
        self.gate, self.options = gate, options
        self.meter = meter_of(meter) if (meter := options.get("meter")) else None
        self.budgets = BudgetCheck(gate, meter)

    def wants_body(self, request: Request) -> bool:
        is_read = self.meter or self.options.get("prefer") or callable(self.options["key"])
        return bool(is_read) and "json" in request.headers.get("content-type", "")


class Call(Generic[Request]):
    """One request and its pass. The response is good whatever becomes of that."""

    def __init__(self, terms: Terms[Request], request: Request, content: bytes) -> None:
        options, body = terms.options, parse_json(content)
        self._terms, self._request = terms, request
        self._cost: Amounts = terms.meter.cost(body, request.url.path) if terms.meter and body is not None else {}
        self._meter = meter_of(meter, body) if (meter := options.get("meter")) else None
        keys = key(request, body) if callable(key := options["key"]) else key
        preferred = prefer(request, body) if (prefer := options.get("prefer")) else None
        self._pass = terms.gate.acquire(
            keys, prefer=preferred, cost=self._cost, wait=options.get("wait"), lease=options.get("lease", 30)
        )
        self._is_sent = False
        self._reading: Reading | None = None

    @contextlib.contextmanager
    def sending(self) -> Iterator[None]:
        """Wait for the pass, which is released if the block fails. The service may have counted such a call."""
        self._pass.__enter__()
        try:
            run(self._terms.budgets.check(self._pass.key))
            self._make_ready()
            yield
        except BaseException:
            self.end()
            raise

    @contextlib.asynccontextmanager
    async def sending_async(self) -> AsyncIterator[None]:
        await self._pass._take()  # `async with` would tie it to this task, which the response may outlive
        try:
            await run_async(self._terms.budgets.check(self._pass.key))
            self._make_ready()
            yield
        except BaseException:
            await self.end_async()
            raise

    def _make_ready(self) -> None:
        if headers := self._terms.options.get("headers"):
            self._request.headers.update(headers(self._pass.key))
        self._is_sent = True

    def follow(self, response: _Response) -> Reading:
        # A provider also gives the usage of a stored response or a batch, which is not that of the call to fetch it.
        runs_no_model = isinstance(self._terms.options.get("meter"), str) and not self._cost
        meter = None if runs_no_model else self._meter
        self._reading = Reading(response.status_code, response.headers, meter, self._cost)
        return self._reading

    def end_soon(self) -> Future[None]:
        """Release the pass, which no interrupt or cancellation of the caller stops."""
        return submit(self._release())

    def end(self) -> None:
        self.end_soon().result()

    async def end_async(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self.end_soon()))

    async def _release(self) -> None:
        if self._pass._released or self._pass._pid != os.getpid():
            return
        if self._reading:
            self._reading.settle(self._pass)
        try:
            await self._pass._release(held=True, unused=not self._is_sent)
        except OnelaneError as error:
            _log.warning("cannot release a pass at gate %s, so its lease will lapse: %s", self._terms.gate.name, error)


class Body:
    """A response's decoded body, whose end in any way releases its pass."""

    def __init__(self, call: Call[Request], response: _Response) -> None:
        self._end, self._end_async = call.end, call.end_async
        self._response, self._reading = response, call.follow(response)
        self._if_dropped = weakref.finalize(self, call.end_soon)  # or its pass would be renewed for ever

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._response.iter_bytes():
                self._reading.push(chunk)
                yield chunk
            self._reading.flush()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        try:
            self._response.close()
        finally:
            if self._if_dropped.detach():
                self._end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                self._reading.push(chunk)
                yield chunk
            self._reading.flush()
        except Exception:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            if self._if_dropped.detach():
                await self._end_async()


def decoded_headers(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """Leave out what described the body before it was decoded."""
    pairs = list(headers)
    encoded = any(name.lower() == b"content-encoding" for name, _ in pairs)
    return [pair for pair in pairs if not (encoded and pair[0].lower() in (b"content-encoding", b"content-length"))]
