"""PostgreSQL, through psycopg 3."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from onelane._errors import InvalidError
from onelane.once._connections import Answer, Driver, NewTransactions, Savepoints
from onelane.once._dialects import Cells, PostgresDialect
from onelane.once._effects import AsyncEffects
from onelane.once._sql import Source, SQLReceipts
from onelane.once._tables import Tables

if TYPE_CHECKING:
    from psycopg import AsyncConnection, Connection

C = TypeVar("C", bound="Connection[Any]")
A = TypeVar("A", bound="AsyncConnection[Any]")
Either = TypeVar("Either", bound="Connection[Any] | AsyncConnection[Any]")

_CONFLICTS = ("40001", "40P01")  # a serialization failure, a deadlock


class _EitherPsycopg(Driver[Either]):
    dialect = PostgresDialect()

    async def in_transaction(self, connection: Either) -> bool:
        return connection.info.transaction_status.name in ("INTRANS", "INERROR")

    async def join(self, connection: Either) -> bool:
        return not connection.autocommit or await self.in_transaction(connection)

    def is_conflict(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) in _CONFLICTS


class Psycopg(_EitherPsycopg[C]):
    def check(self, field: str, connection: object) -> None:
        from psycopg import Connection

        if not isinstance(connection, Connection):
            raise InvalidError.of(field, "must be a Connection of psycopg 3")

    async def run(self, connection: C, text: str, values: Cells = ()) -> Answer:
        from psycopg import Cursor, rows

        with Cursor(connection, row_factory=rows.tuple_row) as cursor:
            cursor.execute(text.encode(), values)
            return Answer(cursor.fetchall() if cursor.description else [], cursor.rowcount)

    @asynccontextmanager
    async def transaction(self, connection: C) -> AsyncIterator[None]:
        with connection.transaction():
            yield


class AsyncPsycopg(_EitherPsycopg[A]):
    def check(self, field: str, connection: object) -> None:
        from psycopg import AsyncConnection

        if not isinstance(connection, AsyncConnection):
            raise InvalidError.of(field, "must be an AsyncConnection of psycopg 3")

    async def run(self, connection: A, text: str, values: Cells = ()) -> Answer:
        from psycopg import AsyncCursor, rows

        async with AsyncCursor(connection, row_factory=rows.tuple_row) as cursor:
            await cursor.execute(text.encode(), values)
            return Answer(await cursor.fetchall() if cursor.description else [], cursor.rowcount)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def transaction(self, connection: A) -> AbstractAsyncContextManager[object]:
        return connection.transaction()


class Postgres(SQLReceipts[C]):
    """The receipts in PostgreSQL, through psycopg 3. Each call commits a transaction of its own.

    `connection` serves one effect at a time. For more, give a function that lends one for a `with` block, such as a
    pool's `connection`.
    """

    def __init__(self, connection: Source[C]) -> None:
        super().__init__(Psycopg(), connection)


class AsyncPostgres(AsyncEffects[A]):
    """`Postgres` for asyncio, on an `AsyncConnection` or a function that lends one for an `async with` block."""

    def __init__(self, connection: A | Callable[[], AbstractAsyncContextManager[A]]) -> None:
        self._tables: Tables[A] = Tables(NewTransactions(AsyncPsycopg(), connection))
        super().__init__(self._tables)

    async def migrate(self) -> None:
        """See `Postgres.migrate`."""
        await self._tables.migrate()

    def within(self, transaction: A) -> AsyncEffects[A]:
        """See `Postgres.within`."""
        return AsyncEffects(Tables(Savepoints(AsyncPsycopg(), transaction)))
