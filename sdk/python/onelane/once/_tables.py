"""The receipts in a SQL database."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from onelane._json import dumps
from onelane.once._apply import Row
from onelane.once._connections import Answer, Transactions
from onelane.once._dialects import Cells
from onelane.once._errors import Conflict, transaction_ended
from onelane.once._receipt import Key, Receipt
from onelane.once._running import retry
from onelane.once._stamp import Stored

C = TypeVar("C")
T = TypeVar("T")

_RECEIPT_COLUMNS = ["scope", "id", "amounts", "result", "made_by", "made_at"]
_CREATE_STATEMENT = re.compile(r"(CREATE \w+ IF NOT EXISTS (\w+)[^;]*)")
_MAX_MADE_BY = 512  # the column's size in MySQL, in characters
_UNFINISHED = "unfinished"  # a receipt's result until its write returns, as in Go


class Tables(Generic[C]):
    can_undo = True

    def __init__(self, transactions: Transactions[C]) -> None:
        self._transactions = transactions
        self._driver = transactions.driver
        self._dialect = transactions.driver.dialect

    async def sleep(self, seconds: float) -> None:
        await self._driver.sleep(seconds)

    async def transact(self, work: Callable[[C], Awaitable[T]]) -> T:
        return await self._transactions.transact(work)

    async def migrate(self) -> None:
        await retry(lambda _again: self.transact(self._create_missing), self.sleep)

    async def find_receipts(self, keys: list[Key], after_conflict: bool) -> list[Stored]:
        rows = await self.transact(lambda tx: self._look_up_committed(tx, keys, after_conflict))
        found = []
        for scope, id, amounts, result, made_by, made_at in rows:
            by, _, stamp = made_by.partition("\t")
            unfinished = result in (_UNFINISHED, "")
            found.append(Stored(scope, id, json.loads(amounts), result, stamp, f"{by} {made_at}", unfinished))
        return found

    async def insert_receipts(self, tx: C, rows: list[Row]) -> None:
        dialect = self._dialect
        insert = "INSERT INTO onelane_receipts (scope, id, amounts, result, fence, made_by, made_at, reason)"
        given, values = dialect.values(
            f"?, ?, {dialect.json}, ?, {dialect.number}, ?, {dialect.now}, ?",
            [
                (r.scope, r.id, dumps(r.amounts), result or _UNFINISHED, r.fence, _made_by(r), r.reason)
                for r, result in rows
            ],
        )
        try:
            if (await self._run(tx, f"{insert} {given}{dialect.if_absent}", values)).changed == len(rows):
                return
        except Exception as error:
            if not self._driver.is_duplicate(error):
                raise
        raise Conflict("the receipt exists")

    async def raise_fences(self, tx: C, fences: list[tuple[str, int]]) -> None:
        given, values = self._dialect.values(f"?, {self._dialect.number}", fences)
        await self._run(tx, f"INSERT INTO onelane_fences (scope, fence) {given}{self._dialect.raise_fence}", values)

    async def read_fences(self, tx: C, scopes: list[str]) -> dict[str, int]:
        rows = await self._look_up(tx, ["scope", "fence"], "onelane_fences", [(scope,) for scope in scopes], True)
        return {scope: int(fence) for scope, fence in rows}

    async def store_results(self, tx: C, rows: list[Row]) -> None:
        first, *rest = [(result, receipt.scope, receipt.id) for receipt, result in rows]
        update = f"UPDATE onelane_receipts SET result = ? WHERE scope = ? AND id = ? AND result = '{_UNFINISHED}'"
        if (await self._run(tx, update, first)).changed != 1:
            raise transaction_ended()
        if rest:
            # This INSERT only updates: it is the one way to change many rows that every dialect has.
            insert = "INSERT INTO onelane_receipts (result, scope, id, amounts, fence, made_by, made_at, reason)"
            given, values = self._dialect.values(f"?, ?, ?, '{{}}', 0, '', {self._dialect.now}, ''", rest)
            await self._run(tx, f"{insert} {given}{self._dialect.set_result}", values)

    async def _create_missing(self, tx: C) -> None:
        """Look first, since IF NOT EXISTS checks rights and takes locks even where there is nothing to do."""
        for statement, name in _CREATE_STATEMENT.findall(self._dialect.schema):
            if (await self._run(tx, self._dialect.find_named, [name])).rows:
                continue
            if self._dialect.lock_schema:
                await self._run(tx, self._dialect.lock_schema)
            await self._run(tx, statement)

    async def _look_up_committed(self, tx: C, keys: list[Key], latest: bool) -> list[list[str]]:
        """Under READ UNCOMMITTED, MySQL's plain read also finds receipts that may yet be rolled back."""
        rows = await self._look_up(tx, _RECEIPT_COLUMNS, "onelane_receipts", keys, latest)
        if latest or not self._dialect.latest or not rows:
            return rows
        return await self._look_up(tx, _RECEIPT_COLUMNS, "onelane_receipts", [row[:2] for row in rows], True)

    async def _look_up(
        self, tx: C, columns: list[str], table: str, keys: Sequence[Cells], latest: bool
    ) -> list[list[str]]:
        """The table's key must be the first of the columns."""
        dialect = self._dialect
        query, values = dialect.look_up(", ".join(map(dialect.as_text, columns)), table, columns[: len(keys[0])], keys)
        answer = await self._run(tx, query + dialect.latest if latest else query, values)
        return [[dialect.decode(cell) for cell in row] for row in answer.rows]

    async def _run(self, tx: C, text: str, values: Cells = ()) -> Answer:
        return await self._driver.run(tx, *self._dialect.bind(text, values))


def _made_by(receipt: Receipt) -> str:
    """A stamp follows `by`, which has no control characters, after a tab."""
    suffix = f"\t{receipt.stamp}" if receipt.stamp else ""
    return receipt.by[: _MAX_MADE_BY - len(suffix)] + suffix
