"""What a client shares with its locks, listings and workers. It is closed once none of them is left."""

import asyncio
import os
import weakref
from collections.abc import Callable

from ._background import inherited
from ._embedded import EmbeddedServer
from ._enqueuer import Enqueuer
from ._errors import UnavailableError
from ._http import Endpoint
from ._server import Server


class _Connections:
    """The part of a link that belongs to one process."""

    def __init__(self, server: Server) -> None:
        self.pid = os.getpid()
        self.server = server
        self.enqueuer = Enqueuer(server)
        self._loop = asyncio.get_running_loop()

    def close(self) -> None:
        if self.pid == os.getpid():
            self._loop.call_soon_threadsafe(self.server.close)
        else:
            inherited.append(self)


class Link:
    """`server` and `enqueuer` are for the background thread alone, and are made anew after a fork."""

    def __init__(self, endpoint: Endpoint, outage_window: float) -> None:
        self.endpoint = endpoint
        self._outage_window = outage_window
        self._connections: _Connections | None = None
        self._embedded: EmbeddedServer | None = None
        self._finalizers: list[Callable[[], object]] = []
        self._closed = False

    @property
    def server(self) -> Server:
        return self._connect().server

    @property
    def enqueuer(self) -> Enqueuer:
        return self._connect().enqueuer

    @property
    def has_lost_server(self) -> bool:
        """Nothing starts an embedded server again, so its end is no outage for a worker to ride out."""
        return self._embedded is not None and self._embedded.has_ended

    def embed(self, path: str | os.PathLike[str]) -> None:
        server = self._embedded = EmbeddedServer(path)
        self._finalizers.append(weakref.finalize(self, server.stop))
        self.endpoint = Endpoint(server.url, server.token)

    def check_open(self) -> None:
        if self._closed:
            raise UnavailableError("the client is closed")

    def close(self) -> None:
        self._closed = True
        for finalize in reversed(self._finalizers):
            finalize()

    def _connect(self) -> _Connections:
        self.check_open()
        if not self._connections or self._connections.pid != os.getpid():
            self._connections = _Connections(Server(self.endpoint, self._outage_window))
            self._finalizers.append(weakref.finalize(self, self._connections.close))
        return self._connections
