"""How rows get into the user's transaction. Each writer serves blocking and asyncio drivers alike."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol

from onelane._errors import InvalidError
from onelane.once._connections import Driver
from onelane.once._documents import AnyDatabase
from onelane.once._mysql import PyMySQL
from onelane.once._postgres import AsyncPsycopg, Psycopg
from onelane.once._running import settled
from onelane.once._sqlite import Sqlite3

Row = tuple[str, str]
"""A queue, and a job as JSON."""

_INSERT = "INSERT INTO onelane_outbox (queue, job)"


class Writer(Protocol):
    async def write(self, transaction: object, statements: list[list[Row]]) -> None: ...


def writer_of(database: "str | AnyDatabase", blocks: bool) -> Writer:
    match database:
        case "postgres":
            driver = Psycopg[Any]() if blocks else AsyncPsycopg[Any]()
            return _SQLWriter(driver, "convert_from(decode('{}', 'hex'), 'UTF8')", blocks)
        case "mysql":
            return _SQLWriter(PyMySQL[Any](), "X'{}'", blocks)
        case "sqlite":
            return _SQLWriter(Sqlite3(), "CAST(X'{}' AS TEXT)", blocks)
    # A MongoClient has every attribute, as the name of a database, but its class does not.
    create = getattr(type(database), "create_collection", None)
    if isinstance(database, str) or create is None or inspect.iscoroutinefunction(create) == blocks:
        mongo = "a Database" if blocks else "an AsyncDatabase"
        raise InvalidError.of("database", f"must be 'postgres', 'mysql', 'sqlite', or {mongo} of pymongo")
    return _MongoWriter(database)


class _SQLWriter:
    def __init__(self, driver: Driver[Any], text_of_hex: str, blocks: bool) -> None:
        self._driver = driver
        self._text_of_hex = text_of_hex
        self._blocks = blocks

    async def write(self, transaction: object, statements: list[list[Row]]) -> None:
        if callable(transaction) and not hasattr(transaction, "cursor"):  # a connection of sqlite3 is callable
            for rows in statements:
                await self._through_function(transaction, rows)
            return
        driver = self._driver
        driver.check("transaction", transaction)
        if not await driver.join(transaction):
            raise InvalidError.of("transaction", "has not begun")
        for rows in statements:
            given, values = driver.dialect.values("?, ?", rows)
            await driver.run(transaction, *driver.dialect.bind(f"{_INSERT} {given}", values))

    async def _through_function(self, run: Callable[[str], object], rows: list[Row]) -> None:
        """ORMs differ in how they mark a parameter, and none finds a mark among hex digits."""
        cells = (", ".join(self._text_of_hex.format(text.encode().hex()) for text in row) for row in rows)
        answer = run(f"{_INSERT} VALUES ({'), ('.join(cells)})")
        if self._blocks and inspect.iscoroutine(answer):
            answer.close()
            raise InvalidError.of("transaction", "is for asyncio, and needs an AsyncOutbox")
        await settled(answer)


class _MongoWriter:
    def __init__(self, database: AnyDatabase) -> None:
        self._outbox = database["onelane_outbox"]

    async def write(self, transaction: Any, statements: list[list[Row]]) -> None:
        from bson import Timestamp

        if not hasattr(type(transaction), "with_transaction"):
            raise InvalidError.of("transaction", "must be a session of pymongo")
        if not transaction.in_transaction:
            raise InvalidError.of("transaction", "has not begun")
        for rows in statements:
            # The server replaces an empty timestamp by its own.
            documents = [{"queue": queue, "job": job, "written_at": Timestamp(0, 0)} for queue, job in rows]
            await settled(self._outbox.insert_many(documents, session=transaction))
