"""The one way in which effects are applied, on every database. A single effect is a batch of one."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from onelane._errors import InvalidError
from onelane.once._checks import encode_result
from onelane.once._receipt import Key, Receipt
from onelane.once._running import retry
from onelane.once._stamp import Stored
from onelane.once._types import Effect, Result

T = TypeVar("T")
Tx = TypeVar("Tx")

Row = tuple[Receipt, str]
"""A receipt to write, with its result as JSON."""
Write = Callable[[Tx, list[int]], Awaitable[Sequence[T] | None]]
"""Writes for the effects at these places in the batch."""

_MAX_BATCH_RESULT_BYTES = 4 << 20  # keeps the results within the packet that MySQL takes by default
_NO_RESULT = "null"  # most batches return None, so receipts start with this and are seldom written twice


class Database(Protocol[Tx]):
    """What effects need of a database.

    No list is empty. Rows to write come sorted, receipts before fences, and must be locked in that order so that two
    batches cannot deadlock.
    """

    can_undo: bool
    """Whether `transact` can undo its writes and do no other harm. If not, every refusal must come before them."""

    async def sleep(self, seconds: float) -> None: ...

    async def find_receipts(self, keys: list[Key], after_conflict: bool) -> list[Stored]:
        """Return those that exist. After a conflict, also see what a rival has just committed."""

    async def transact(self, work: Callable[[Tx], Awaitable[T]]) -> T:
        """Keep all that `work` does, or nothing. Raise Conflict if another try may succeed."""

    async def insert_receipts(self, tx: Tx, rows: list[Row]) -> None:
        """Wait for rivals, and raise Conflict if any has written one of the receipts."""

    async def raise_fences(self, tx: Tx, fences: list[tuple[str, int]]) -> None:
        """Also keep other holders from these scopes until the commit."""

    async def read_fences(self, tx: Tx, scopes: list[str]) -> dict[str, int]: ...

    async def store_results(self, tx: Tx, rows: list[Row]) -> None:
        """Raise if the first row, which was inserted with an empty result, is no longer in the transaction."""


@dataclass
class _Entry:
    """One effect in one try."""

    place: int
    receipt: Receipt
    duplicate: bool
    stored: Stored  # the receipt that it repeats, or else the one that it writes


async def apply(db: Database[Tx], effects: Iterable[Effect], write: Write[Tx, T], reason: str = "") -> list[Result[T]]:
    """Give each effect the answer that it would get by itself, in order, or else apply nothing."""
    receipts: list[Receipt] = []

    def raise_if_stopped() -> None:
        for receipt in receipts:
            receipt.raise_if_stopped()

    async def attempt(again: bool) -> list[Result[T]]:
        raise_if_stopped()
        keys = [key for receipt in receipts for key in receipt.keys]
        # A lone effect is most likely new, and its insert finds out if it is not.
        looks_first = again or len(keys) > 1 or not db.can_undo
        entries = _match(receipts, await db.find_receipts(keys, again) if looks_first else [])
        fresh = [entry for entry in entries if not entry.duplicate]
        if not fresh:
            return _answer(entries, [])
        return _answer(entries, await db.transact(lambda tx: _apply_fresh(db, tx, fresh, write, raise_if_stopped)))

    try:
        for effect in effects:
            receipts.append(Receipt(effect, reason))
        return await retry(attempt, db.sleep) if receipts else []
    except BaseException:
        for receipt in receipts:
            receipt.disown()
        raise


def _match(receipts: list[Receipt], found: list[Stored]) -> list[_Entry]:
    """Find which effects repeat a stored receipt, or an effect before them."""
    known = {(stored.scope, stored.id): stored for stored in found}
    entries = []
    for place, receipt in enumerate(receipts):
        first = receipt.find_first(known)
        if first is None:
            known[receipt.key] = Stored(receipt.scope, receipt.id, receipt.amounts, _NO_RESULT, receipt.stamp)
        entries.append(_Entry(place, receipt, first is not None, first or known[receipt.key]))
    return entries


async def _apply_fresh(
    db: Database[Tx], tx: Tx, fresh: list[_Entry], write: Write[Tx, T], raise_if_stopped: Callable[[], None]
) -> Sequence[T]:
    raise_if_stopped()
    first, *rest = sorted(fresh, key=lambda entry: entry.receipt.key)
    fenced = [entry.receipt for entry in fresh if entry.receipt.fence]
    if fenced and not db.can_undo:
        await _check_fences(db, tx, fenced)
    # The receipts go first: their keys make rivals wait for this transaction.
    await db.insert_receipts(tx, [(first.receipt, ""), *((entry.receipt, _NO_RESULT) for entry in rest)])
    if fenced:
        await _pass_fences(db, tx, fenced)
    raise_if_stopped()
    values = _keep_results(fresh, await write(tx, [entry.place for entry in fresh]))
    changed = [first, *(entry for entry in rest if entry.stored.result != _NO_RESULT)]
    await db.store_results(tx, [(entry.receipt, entry.stored.result) for entry in changed])
    raise_if_stopped()
    return values


async def _pass_fences(db: Database[Tx], tx: Tx, fenced: list[Receipt]) -> None:
    """Raising a fence locks it, so no other holder can write between the check and the commit."""
    first_of_each_scope = {receipt.scope: receipt.raise_to for receipt in reversed(fenced)}
    await db.raise_fences(tx, sorted(first_of_each_scope.items()))
    if raised := await _check_fences(db, tx, fenced):
        await db.raise_fences(tx, sorted(raised.items()))


async def _check_fences(db: Database[Tx], tx: Tx, fenced: list[Receipt]) -> dict[str, int]:
    """Test each effect against its scope's fence as those before it leave that. Return the fences that must rise."""
    newest = await db.read_fences(tx, sorted({receipt.scope for receipt in fenced}))
    raised = {}
    for receipt in fenced:
        receipt.check_fence(newest.setdefault(receipt.scope, 0))
        if receipt.raise_to > newest[receipt.scope]:
            newest[receipt.scope] = raised[receipt.scope] = receipt.raise_to
    return raised


def _keep_results(fresh: list[_Entry], values: Sequence[T] | None) -> Sequence[T]:
    if values is None:
        values = cast(list[T], [None] * len(fresh))
    if not isinstance(values, list | tuple) or len(values) != len(fresh):
        raise InvalidError.of("result", f"must be None, or a list with one for each of the {len(fresh)} new items")
    for entry, value in zip(fresh, values, strict=True):
        entry.stored.result = encode_result(value)
    size = sum(len(entry.stored.result.encode()) for entry in fresh)
    if size > _MAX_BATCH_RESULT_BYTES:
        raise InvalidError.of("result", f"has {size} bytes for the whole batch; the limit is {_MAX_BATCH_RESULT_BYTES}")
    return values


def _answer(entries: list[_Entry], values: Sequence[T]) -> list[Result[T]]:
    applied = iter(values)
    return [
        Result(json.loads(entry.stored.result or _NO_RESULT) if entry.duplicate else next(applied), entry.duplicate)
        for entry in entries
    ]
