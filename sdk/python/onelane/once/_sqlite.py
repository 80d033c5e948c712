"""SQLite, through the standard library."""

from contextlib import closing
from typing import TYPE_CHECKING

from onelane._errors import InvalidError
from onelane.once._connections import Answer, Driver
from onelane.once._dialects import Cells, SQLiteDialect
from onelane.once._sql import Source, SQLReceipts

if TYPE_CHECKING:
    from sqlite3 import Connection  # some builds of Python lack it


class Sqlite3(Driver["Connection"]):
    dialect = SQLiteDialect()
    begin = "BEGIN IMMEDIATE"  # a transaction that reads and then writes would fail at once if the file is busy

    def check(self, field: str, connection: object) -> None:
        from sqlite3 import Connection

        if not isinstance(connection, Connection):
            raise InvalidError.of(field, "must be a Connection of sqlite3")

    async def run(self, connection: "Connection", text: str, values: Cells = ()) -> Answer:
        with closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            return Answer(cursor.execute(text, values).fetchall(), cursor.rowcount)

    async def in_transaction(self, connection: "Connection") -> bool:
        return connection.in_transaction

    async def join(self, connection: "Connection") -> bool:
        # Unless it commits each statement, the driver begins a transaction before a write, but not before a savepoint.
        autocommits = connection.isolation_level is None or getattr(connection, "autocommit", None) is True
        if not connection.in_transaction and not autocommits:
            await self.run(connection, self.begin)
        return connection.in_transaction

    def is_conflict(self, error: BaseException) -> bool:
        return str(getattr(error, "sqlite_errorname", "")).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


class SQLite(SQLReceipts["Connection"]):
    """The receipts in SQLite, through `sqlite3`. Each call commits a transaction of its own.

    `connection` serves one effect at a time. For more, give a function that lends one for a `with` block, such as
    `lambda: closing(sqlite3.connect(path))`.
    """

    def __init__(self, connection: Source["Connection"]) -> None:
        super().__init__(Sqlite3(), connection)
