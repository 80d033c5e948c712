"""Lets concurrent enqueues share a request: those that arrive while one is in flight go together in the next."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from . import _wire
from ._errors import InvalidError, OnelaneError, PartlyEnqueuedError, TooLargeError, UnavailableError, error_from
from ._json import with_list
from ._server import NoAnswer, Sender, Server

_SHARED_JOBS, _SHARED_BYTES = 1000, 1 << 20
_MAX_JOBS, _MAX_BYTES = 10_000, 16 << 20
_JOB_FIELD = re.compile(r"jobs\[(\d+)\]\.?")

Outcome = Literal["created", "duplicate", "replaced"]


@dataclass(frozen=True, slots=True)
class Enqueued:
    """A job that is in the store. If it is a `duplicate`, or `replaced` another, `id` is that of the first."""

    id: str
    outcome: Outcome


@dataclass(slots=True)
class _Part:
    """Jobs of one caller, which go in one request."""

    jobs: list[bytes]
    first: int | None  # the index of jobs[0] in an enqueue_many
    deadline: float
    answer: asyncio.Future[list[_wire.Enqueued]]

    def fail(self, error: BaseException) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)

    def own(self, error: OnelaneError, index: int) -> OnelaneError:
        """Name the field of an error about one of these jobs as the caller knows it."""
        name = "" if self.first is None else f"jobs[{self.first + index}]."
        field = _JOB_FIELD.sub(name, error.field or "", 1).rstrip(".")
        return type(error)(_JOB_FIELD.sub(name, str(error), 1), field=field or None)


class Enqueuer:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._sender = Sender()
        self._waiting: deque[_Part] = deque()
        self._sending: asyncio.Task[None] | None = None

    async def one(self, job: bytes) -> Enqueued:
        (answer,) = await self._add([job], None)
        result = _result(answer)
        if isinstance(result, OnelaneError):
            raise result
        return result

    async def many(self, jobs: list[bytes]) -> list[Enqueued]:
        results: list[Enqueued | OnelaneError] = []
        for chunk in _chunks(jobs):  # one after another, to keep each lane's order
            try:
                answers = [_result(answer) for answer in await self._add(chunk, len(results))]
                results += answers
                for answer in answers:
                    if isinstance(answer, UnavailableError):  # what follows it could overtake it
                        raise answer
            except OnelaneError as error:
                if not results:
                    raise
                results += [error] * (len(jobs) - len(results))
                break
        enqueued = [result for result in results if isinstance(result, Enqueued)]
        if len(enqueued) < len(results):
            raise PartlyEnqueuedError(results)
        return enqueued

    def _add(self, jobs: list[bytes], first: int | None) -> asyncio.Future[list[_wire.Enqueued]]:
        deadline = time.monotonic() + self._server.outage_window
        part = _Part(jobs, first, deadline, asyncio.get_running_loop().create_future())
        self._waiting.append(part)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return part.answer

    async def _send_all(self) -> None:
        while self._waiting:
            await self._send(self._take())

    def _take(self) -> list[_Part]:
        parts: list[_Part] = []
        count = size = 0
        while self._waiting:
            jobs = self._waiting[0].jobs
            count, size = count + len(jobs), size + sum(map(len, jobs))
            if parts and (count > _SHARED_JOBS or size > _SHARED_BYTES):
                break
            parts.append(self._waiting.popleft())
        return parts

    async def _send(self, parts: list[_Part]) -> None:
        while parts := [part for part in parts if not part.answer.done()]:
            try:
                await self._request(parts)
            except (InvalidError, TooLargeError) as error:  # nothing was written
                await self._blame(parts, error)
            except Exception as error:
                for part in parts:
                    part.fail(error)

    async def _blame(self, parts: list[_Part], error: OnelaneError) -> None:
        """Fail the caller at fault, and no other."""
        if match := _JOB_FIELD.match(error.field or ""):
            owners = [(part, index) for part in parts for index in range(len(part.jobs))]
            part, index = owners[int(match[1])]
            part.fail(part.own(error, index))
        elif len(parts) == 1:
            parts[0].fail(error)
        else:
            await self._send(parts[: len(parts) // 2])
            await self._send(parts[len(parts) // 2 :])

    async def _request(self, parts: list[_Part]) -> None:
        def go_on(failure: NoAnswer) -> bool:
            now = time.monotonic()
            for group, unknown in ((parts, failure.sent), (self._waiting, False)):
                for part in group:
                    if part.deadline <= now and not part.answer.done():
                        part.fail(NoAnswer(str(failure), sent=unknown).given_up())
            return not all(part.answer.done() for part in parts)

        sender, seq = self._sender.next()
        head: _wire.JobBatch = {"sender": sender, "seq": seq, "jobs": None}
        body = with_list(head, "jobs", [job for part in parts for job in part.jobs])
        answer: _wire.EnqueuedJobs = await self._server.resend("POST", "/v1/enqueue", body, go_on)
        results = iter(answer["results"] or ())
        for part in parts:
            own = [next(results) for _ in part.jobs]
            if not part.answer.done():
                part.answer.set_result(own)


def _result(answer: _wire.Enqueued) -> Enqueued | OnelaneError:
    if "error" in answer:
        return error_from(answer["error"])
    return Enqueued(answer["id"], cast(Outcome, answer["outcome"]))


def _chunks(jobs: list[bytes]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    size = 0
    for job in jobs:
        if chunk and (len(chunk) == _MAX_JOBS or size + len(job) > _MAX_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(job)
        size += len(job)
    if chunk:
        yield chunk
