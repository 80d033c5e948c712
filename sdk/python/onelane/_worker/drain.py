"""Whether a worker with `drain` has anything left to wait for."""

from collections.abc import AsyncIterator

from .. import _wire
from .._errors import NotFoundError
from .._server import Server, segment

_UNFINISHED = ("scheduled", "waiting", "running", "retrying")


async def are_drained(server: Server, queues: list[str]) -> bool:
    for name in queues:
        async for queue in _matching(server, name):
            if any(queue["counts"].get(state) for state in _UNFINISHED):
                return False
    return True


async def _matching(server: Server, name: str) -> AsyncIterator[_wire.Queue]:
    if not name.endswith("*"):
        try:
            queue: _wire.Queue = await server.call("GET", f"/v1/queues/{segment('queues', name)}")
        except NotFoundError:
            return
        yield queue
        return
    cursor = None
    while cursor != "":
        query = {"prefix": name[:-1] or None, "limit": 200, "cursor": cursor}
        page: _wire.QueueList = await server.call("GET", "/v1/queues", query=query)
        for queue in page["queues"] or ():
            yield queue
        cursor = page.get("next_cursor", "")
