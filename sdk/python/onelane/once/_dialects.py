"""Everything in which the databases' SQL differs."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from onelane._json import dumps
from onelane.once._schemas import SCHEMAS

Cells = Sequence[str | int]
Sql = tuple[str, Cells]
"""A statement, or a part of one, with a ? for each value."""


class Dialect(ABC):
    schema: str
    find_named: str  # has a row if the table or index named ? exists where the schema would create it
    lock_schema = ""  # keeps concurrent migrations apart
    latest = ""  # makes a query see what was committed after the transaction's snapshot
    if_absent = " ON CONFLICT (scope, id) DO NOTHING"  # makes an INSERT skip a receipt that exists; else it fails
    raise_fence: str  # makes an INSERT keep the greater fence
    set_result = " ON CONFLICT (scope, id) DO UPDATE SET result = excluded.result"
    now: str
    json = "?"  # the JSON in the text ?
    number = "?"

    @abstractmethod
    def values(self, template: str, rows: Sequence[Cells]) -> Sql:
        """What follows INSERT INTO and its columns. The template has a ? for each cell of a row."""

    @abstractmethod
    def look_up(self, columns: str, table: str, key: list[str], rows: Sequence[Cells]) -> Sql:
        """Select from the rows of a table that have these primary keys."""

    def as_text(self, column: str) -> str:
        """Select a column as text, in a form that `decode` reads whatever the connection's settings."""
        return f"CAST({column} AS text)"

    def decode(self, cell: object) -> str:
        return cell.decode() if isinstance(cell, bytes) else str(cell)

    def bind(self, text: str, values: Cells) -> Sql:
        """Write a statement's values as the driver wants them."""
        return text, values


class PostgresDialect(Dialect):
    schema = SCHEMAS["postgres"]
    find_named = (
        "SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
        "WHERE nspname = current_schema() AND relname = ?"
    )
    lock_schema = "SELECT pg_advisory_xact_lock(hashtext('onelane_receipts'))"
    raise_fence = " ON CONFLICT (scope) DO UPDATE SET fence = GREATEST(onelane_fences.fence, excluded.fence)"
    now = "now()"
    json = "CAST(? AS jsonb)"
    number = "CAST(? AS bigint)"
    _given = "json_array_elements(CAST(CAST(? AS text) AS json)) AS given (cells)"

    def values(self, template: str, rows: Sequence[Cells]) -> Sql:
        return f"SELECT {_fill(template, '(cells ->> {})'.format)} FROM {self._given}", [dumps(rows)]

    def look_up(self, columns: str, table: str, key: list[str], rows: Sequence[Cells]) -> Sql:
        # The LIMIT rules out a join that reads the whole table.
        one = f"SELECT {columns} FROM {table} WHERE {_fill(_equals_each(key), '(cells ->> {})'.format)} LIMIT 1"
        return f"SELECT found.* FROM {self._given}, LATERAL ({one}) AS found", [dumps(rows)]

    def bind(self, text: str, values: Cells) -> Sql:
        return text.replace("?", "%s"), values


class SQLiteDialect(Dialect):
    schema = SCHEMAS["sqlite"]
    find_named = "SELECT 1 FROM sqlite_master WHERE name = ?"
    raise_fence = " ON CONFLICT (scope) DO UPDATE SET fence = max(fence, excluded.fence)"
    now = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"

    def values(self, template: str, rows: Sequence[Cells]) -> Sql:
        cells = _fill(template, "json_extract(value, '$[{}]')".format)
        # Without the WHERE, an ON CONFLICT that follows would be read as part of a join.
        return f"SELECT {cells} FROM json_each(?) WHERE true", [dumps(rows)]

    def look_up(self, columns: str, table: str, key: list[str], rows: Sequence[Cells]) -> Sql:
        given, values = self.values(", ".join("?" * len(key)), rows)
        return f"SELECT {columns} FROM {table} WHERE ({', '.join(key)}) IN ({given})", values


class MySQLDialect(Dialect):
    """Text travels in hex, both ways, so that neither the connection's character set nor its SQL mode can change it."""

    schema = SCHEMAS["mysql"]
    find_named = "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?"
    latest = " LOCK IN SHARE MODE"
    if_absent = ""
    raise_fence = " ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence))"
    set_result = " ON DUPLICATE KEY UPDATE result = VALUES(result)"
    now = "UTC_TIMESTAMP(6)"

    def values(self, template: str, rows: Sequence[Cells]) -> Sql:
        return "VALUES " + ", ".join([f"({template})"] * len(rows)), list(itertools.chain(*rows))

    def look_up(self, columns: str, table: str, key: list[str], rows: Sequence[Cells]) -> Sql:
        # A locking read of a small table from end to end would lock all of it.
        any_key = " OR ".join([_equals_each(key)] * len(rows))
        return f"SELECT {columns} FROM {table} FORCE INDEX (PRIMARY) WHERE {any_key}", list(itertools.chain(*rows))

    def as_text(self, column: str) -> str:
        return f"HEX(CAST({column} AS BINARY))"

    def decode(self, cell: object) -> str:
        return bytes.fromhex(super().decode(cell)).decode()

    def bind(self, text: str, values: Cells) -> Sql:
        literals = [f"X'{cell.encode().hex()}'" if isinstance(cell, str) else str(cell) for cell in values]
        return _fill(text, literals.__getitem__), ()


def _fill(template: str, replace: Callable[[int], str]) -> str:
    """Replace each ?, given its place from 0."""
    places = itertools.count()
    return re.sub(r"\?", lambda _: replace(next(places)), template)


def _equals_each(columns: list[str]) -> str:
    return " AND ".join(f"{column} = ?" for column in columns)
