"""Counters in one MongoDB document, without a transaction.

The document keeps its recent receipts in a ledger, `_once`. Older ones move to an archive. Two rules make sure that a
repeat finds its receipt in one place or the other:

- A receipt is in the archive before it leaves the ledger, and readers look in the ledger first.
- Each move counts up the ledger's epoch, and an increment is written only at the epoch at which it looked.
"""

import json

from onelane._errors import InvalidError, NotFoundError
from onelane._json import dumps
from onelane.once._counters import Counters
from onelane.once._documents import AnyDatabase, Bson, by_name, int64, is_duplicate_key, to_document, to_id, to_stored
from onelane.once._errors import Conflict, OverMaxError
from onelane.once._receipt import Key, Receipt
from onelane.once._running import Sleep, retry, settled
from onelane.once._stamp import Stored, digest
from onelane.once._types import Document, Effect, Result

_ARCHIVE_AT = 16
_MAX_RECENT = 64  # concurrent increments can overshoot _ARCHIVE_AT


async def increment(db: AnyDatabase, sleep: Sleep, target: Document, effect: Effect) -> Result[dict[str, int]]:
    receipt = Receipt(effect)
    try:
        return await _Increment(db, Counters(target, receipt.amounts), receipt).run(sleep)
    except BaseException:
        receipt.disown()
        raise


class _Ledger:
    """That of a document as it was read."""

    def __init__(self, doc: Bson) -> None:
        ledger = doc.get("_once", {})
        self.document_id: object = doc["_id"]
        self.fence: int = ledger.get("fence", 0)
        self.recent: dict[Key, Bson] = {(r["_id"]["scope"], r["_id"]["id"]): r for r in ledger.get("recent", [])}
        self.by_id = {"_id": {"$eq": doc["_id"]}}
        # Matches until receipts next leave the document. A negated comparison also holds for an absent field.
        self.at_epoch = {**self.by_id, "_once.epoch": {"$not": {"$gt": ledger.get("epoch", 0)}}}


class _Increment:
    def __init__(self, db: AnyDatabase, counters: Counters, receipt: Receipt) -> None:
        self._counters = counters
        self._receipt = receipt
        self._collection = db[counters.collection]
        self._archive = db["onelane_increments"]

    async def run(self, sleep: Sleep) -> Result[dict[str, int]]:
        """A refusal because of what the document holds is not final at first.

        A majority read lacks what was just written with a weaker concern. Reading the latest data instead could archive
        a receipt that a failover undoes.
        """
        try:
            return await retry(self._attempt, sleep)
        except (NotFoundError, OverMaxError, InvalidError):
            # An update that matches nothing still waits until a majority has every earlier write.
            nothing = {"$and": [self._counters.filter, {"_id": {"$exists": False}}]}
            await settled(self._collection.update_many(nothing, {"$max": {"_once.fence": 0}}))
        return await retry(self._attempt, sleep)

    async def _attempt(self, _again: bool) -> Result[dict[str, int]]:
        """Decide on what is read, and then write on the condition that the decision still stands."""
        self._receipt.raise_if_stopped()
        doc: Bson | None = await settled(self._collection.find_one(self._counters.filter, self._counters.projection))
        if doc is None:
            raise NotFoundError.of("document.id", f"{self._counters.collection} has no such document")
        ledger = _Ledger(doc)
        if first := self._receipt.find_first(await self._find_receipts(ledger)):
            # A standalone server shows a write before it is on disk. An update that changes nothing still waits for it.
            await settled(self._collection.update_one(ledger.by_id, {"$max": {"_once.fence": ledger.fence}}))
            return Result(json.loads(first.result), duplicate=True)
        self._receipt.check_fence(ledger.fence)
        self._counters.check_bounds(doc)
        if len(ledger.recent) >= _ARCHIVE_AT:
            await self._archive_recent(ledger)
            raise Conflict("receipts have moved to the archive")
        self._receipt.raise_if_stopped()
        return Result(await self._write(ledger), duplicate=False)

    async def _find_receipts(self, ledger: _Ledger) -> dict[Key, Stored]:
        """Find the receipts that the effect may repeat. Their results are their totals."""
        known = {}
        for key in self._receipt.keys:
            found: Bson | None = ledger.recent.get(key)
            if found is None:
                found = await settled(self._archive.find_one({"_id": self._archive_id(ledger, key)}))
            if found is not None:
                place = f"{self._collection.full_name} {ledger.document_id!r}"
                known[key] = to_stored({**found, "result": dumps(by_name(found["totals"]))}, place)
        return known

    def _archive_id(self, ledger: _Ledger, key: Key) -> Bson:
        return {**to_id(*key), "collection": self._counters.collection, "document": ledger.document_id}

    async def _archive_recent(self, ledger: _Ledger) -> None:
        """Any number of processes may do this at once, and any of them may die on the way."""
        from pymongo import ReplaceOne

        copies = [{**recent, "_id": self._archive_id(ledger, key)} for key, recent in ledger.recent.items()]
        try:
            await settled(self._archive.bulk_write([ReplaceOne({"_id": c["_id"]}, c, upsert=True) for c in copies]))
        except Exception as error:
            if is_duplicate_key(error):
                raise Conflict("another process is archiving") from error
            raise
        remove = {
            "$pull": {"_once.recent": {"digest": {"$in": [copy["digest"] for copy in copies]}}},
            "$inc": {"_once.epoch": int64(1)},
        }
        await settled(self._collection.update_one(ledger.at_epoch, remove))

    async def _write(self, ledger: _Ledger) -> dict[str, int]:
        """Make the one update that is the effect, and return the new totals."""
        from pymongo import ReturnDocument

        updated: Bson | None = await settled(
            self._collection.find_one_and_update(
                self._condition(ledger),
                self._update(),
                projection={"_once.recent": {"$slice": -1}, "_once.fence": 1},
                return_document=ReturnDocument.AFTER,
            )
        )
        if updated is None:
            raise Conflict("the document has changed")
        return by_name(updated["_once"]["recent"][0]["totals"])

    def _condition(self, ledger: _Ledger) -> Bson:
        """Repeat the checks of an attempt. Digests stand for ids, which a collation may take for equal."""
        receipt = self._receipt
        return {
            **ledger.at_epoch,
            **self._counters.within_bounds,
            "_once.recent.digest": {"$nin": [digest(*key) for key in receipt.keys if key not in ledger.recent]},
            f"_once.recent.{_MAX_RECENT - 1}": {"$exists": False},
            **({"_once.fence": {"$not": {"$gt": receipt.fence}}} if receipt.fence else {}),
        }

    def _update(self) -> list[Bson]:
        """A pipeline, so that the receipt can hold the totals that it makes."""
        receipt = self._receipt
        sums = {
            path: {"$add": [{"$ifNull": [f"${path}", 0]}, int64(amount)]}
            for name, amount in receipt.amounts.items()
            for path in (name, f"_once.sums.{name}")
        }
        totals = [{"name": name, "value": {"$toLong": f"${name}"}} for name in receipt.amounts]
        # Without $literal, an id that starts with "$" would be taken for a field.
        stored = {"$literal": {**to_document(receipt), "digest": digest(*receipt.key)}}
        with_totals = {"$mergeObjects": [stored, {"totals": totals}]}
        return [
            {"$set": {**sums, "_once.fence": {"$max": ["$_once.fence", int64(receipt.raise_to)]}}},
            {"$set": {"_once.recent": {"$concatArrays": [{"$ifNull": ["$_once.recent", []]}, [with_totals]]}}},
        ]
