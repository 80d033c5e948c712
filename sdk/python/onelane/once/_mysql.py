"""MySQL and MariaDB, through PyMySQL."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar, cast

from onelane._errors import InvalidError
from onelane.once._connections import Answer, Driver
from onelane.once._dialects import Cells, MySQLDialect
from onelane.once._sql import Source, SQLReceipts

_IN_TRANSACTION = 1  # a flag of server_status
_DUPLICATE_ENTRY = 1062
_CONFLICTS = (1020, 1205, 1213)  # a row changed since the snapshot, a lock wait timed out, a deadlock


class _Cursor(Protocol):
    def execute(self, query: str, /) -> int: ...
    def fetchall(self) -> Sequence[Sequence[object] | Mapping[str, object]]: ...
    def close(self) -> None: ...


class _Connection(Protocol):
    """PyMySQL has no types of its own."""

    def cursor(self) -> object: ...
    def get_autocommit(self) -> bool: ...


C = TypeVar("C", bound=_Connection)


class PyMySQL(Driver[C]):
    dialect = MySQLDialect()

    def check(self, field: str, connection: object) -> None:
        if not hasattr(connection, "server_status"):
            raise InvalidError.of(field, "must be a Connection of PyMySQL")

    async def run(self, connection: C, text: str, values: Cells = ()) -> Answer:
        cursor = cast(_Cursor, connection.cursor())
        try:
            changed = cursor.execute(text)
            return Answer(
                [list(row.values()) if isinstance(row, Mapping) else row for row in cursor.fetchall()], changed
            )
        finally:
            cursor.close()

    async def in_transaction(self, connection: C) -> bool:
        await self.run(connection, "DO 0")  # the driver keeps the status only of an answer without rows
        return bool(connection.server_status & _IN_TRANSACTION)  # type: ignore[attr-defined]  # types-PyMySQL lacks it

    async def join(self, connection: C) -> bool:
        return await self.in_transaction(connection) or not connection.get_autocommit()

    def is_conflict(self, error: BaseException) -> bool:
        return _number_of(error) in _CONFLICTS

    def is_duplicate(self, error: Exception) -> bool:
        return _number_of(error) == _DUPLICATE_ENTRY


def _number_of(error: BaseException) -> object:
    return error.args[0] if type(error).__module__ == "pymysql.err" and error.args else None


class MySQL(SQLReceipts[C]):
    """The receipts in MySQL or MariaDB, through PyMySQL. Each call commits a transaction of its own.

    `connection` serves one effect at a time. For more, give a function that lends one for a `with` block.
    """

    def __init__(self, connection: Source[C]) -> None:
        super().__init__(PyMySQL(), connection)
