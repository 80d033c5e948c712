"""As much of HTTP/1.1 as the API needs, since the standard library has no client for asyncio."""

import asyncio
import re
import ssl
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ._errors import InvalidError

_CONNECT_TIMEOUT = 5
_MAX_IDLE_TIME = 30  # a router may have dropped an older connection in silence
_MAX_IDLE = 16
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")
_VISIBLE = re.compile(r"[!-~]+")


class ConnectError(OSError):
    """The request was surely not sent."""


class NotHttpError(OSError):
    """What answered does not speak HTTP."""


def _is_http(url: str) -> bool:
    if not isinstance(url, str) or not _VISIBLE.fullmatch(url):
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.port != 0 and bool((parts.hostname or "").encode("idna"))
    except ValueError:
        return False


@dataclass(frozen=True)
class Endpoint:
    """Where a server is, and what it takes to call it."""

    url: str
    token: str | None = field(repr=False)

    def __post_init__(self) -> None:
        # The URL is not quoted, since one that is wrong may hold a password.
        if not _is_http(self.url):
            raise InvalidError.of("url", "must be that of `onelane serve`, such as http://127.0.0.1:7410")
        if re.search("[@?#]", self.url):
            raise InvalidError.of("url", "must have no user, password, query or fragment; pass the token as `token`")
        if self.token is not None and not (isinstance(self.token, str) and re.fullmatch(r"[ -~]*", self.token)):
            raise InvalidError.of("token", "must be a string of printable ASCII, with no line end")


@dataclass
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    used: float = 0

    def is_fresh(self) -> bool:
        open_ = not self.reader.at_eof() and not self.writer.is_closing()
        return open_ and time.monotonic() - self.used < _MAX_IDLE_TIME


class Pool:
    """Connections to one server, for one event loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        parts = urlsplit(endpoint.url)
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._address = (parts.hostname, parts.port or (443 if self._tls else 80))
        self._prefix = parts.path.rstrip("/")
        self._headers = f"Host: {parts.netloc}\r\nUser-Agent: onelane-python\r\nContent-Type: application/json\r\n"
        if endpoint.token:
            self._headers += f"Authorization: Bearer {endpoint.token}\r\n"
        self._idle: list[_Connection] = []
        self._closed = False

    async def request(self, method: str, target: str, body: bytes, timeout: float) -> tuple[int, bytes]:
        """Return the answer's status and body, or raise an OSError."""
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        connection = self._take_idle() or await self._connect(min(timeout, _CONNECT_TIMEOUT))
        reusable = False
        try:
            async with asyncio.timeout(timeout):
                connection.writer.write(head.encode() + body)
                status, answer, reusable = await _read_answer(connection.reader)
            return status, answer
        except TimeoutError:
            raise TimeoutError(f"no answer in {timeout:.3g} s") from None
        except EOFError:
            raise ConnectionError("the connection was closed before the answer") from None
        except (ValueError, asyncio.LimitOverrunError):
            raise NotHttpError("the answer is not HTTP") from None
        finally:
            if reusable and not self._closed and len(self._idle) < _MAX_IDLE:
                connection.used = time.monotonic()
                self._idle.append(connection)
            else:
                connection.writer.transport.abort()

    def close(self) -> None:
        self._closed = True
        for connection in self._idle:
            connection.writer.transport.abort()
        self._idle.clear()

    def _take_idle(self) -> _Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.is_fresh():
                return connection
            connection.writer.transport.abort()
        return None

    async def _connect(self, timeout: float) -> _Connection:
        try:
            async with asyncio.timeout(timeout):
                return _Connection(*await asyncio.open_connection(*self._address, ssl=self._tls))
        except OSError as error:
            raise ConnectError(str(error) or f"no connection in {timeout:.3g} s") from None


async def _read_answer(reader: asyncio.StreamReader) -> tuple[int, bytes, bool]:
    """Return the status, the body, and whether the connection can be used again."""
    status = 100
    while status < 200:
        first = await reader.readuntil(b"\n")
        if not (match := _STATUS.match(first)):
            raise ValueError
        status, headers = int(match[1]), {}
        while line := (await reader.readuntil(b"\n")).strip().lower():
            name, _, value = line.partition(b":")
            headers[name] = value.strip()

    reusable = first.startswith(b"HTTP/1.1") and headers.get(b"connection") != b"close"
    if status in (204, 304):
        return status, b"", reusable
    if headers.get(b"transfer-encoding") == b"chunked":
        return status, await _read_chunks(reader), reusable
    if b"content-length" in headers:
        return status, await reader.readexactly(int(headers[b"content-length"])), reusable
    return status, await reader.read(), False


async def _read_chunks(reader: asyncio.StreamReader) -> bytes:
    chunks = []
    while size := int((await reader.readuntil(b"\n")).partition(b";")[0], 16):
        chunks.append(await reader.readexactly(size))
        await reader.readexactly(2)
    while (await reader.readuntil(b"\n")).strip():
        pass  # trailers
    return b"".join(chunks)
