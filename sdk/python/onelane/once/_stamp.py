"""Nobody chose a job's default id, so a receipt under it may be that of a different effect.

Two rules tell such an effect from a repeat:

- The receipt has a stamp, ORIGIN.NONCE. The origin is a digest of the job's queue, kind, key and request id and the
  effect's name. A repeat has the same. A receipt without a stamp may have any origin.
- Within a call of the handler, one effect owns a receipt: the first that writes it or is answered from it. One that
  fails owns nothing, so it can be repeated.
"""

import hashlib
import secrets
import weakref
from dataclasses import dataclass

from onelane.once._types import Job


@dataclass
class Stored:
    """A receipt as a database gives it back."""

    scope: str
    id: str
    amounts: dict[str, int]
    result: str = ""  # JSON, or empty for none
    stamp: str = ""
    made: str = ""  # who made it, when and where, which tells apart receipts that have no stamp
    unfinished: bool = False  # a write committed it, and then never returned

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.scope, self.id, self.stamp or self.made


_Owners = dict[tuple[str, str, str], "Stamp"]

# By identity, since the jobs of two calls of a handler may compare equal.
_owners_by_job: dict[int, _Owners] = {}


def digest(*parts: str) -> bytes:
    return hashlib.sha256("\0".join(parts).encode()).digest()


class Stamp:
    """The stamp of one effect that uses a job's default id, and the receipts that the effect owns."""

    def __init__(self, job: Job, scope: str, id: str, name: str) -> None:
        self.name = name
        self._job = (job.queue, job.kind, job.key or "", job.request_id or "")  # the job itself would never be freed
        self._owners = _owners_of(job)
        self._owned: set[tuple[str, str, str]] = set()
        self.text = self._prefix(name) + secrets.token_urlsafe(9)
        # A concurrent effect can read the receipt before this one is answered.
        self.own(Stored(scope, id, {}, stamp=self.text))

    def is_foreign(self, receipt: Stored, name: str) -> bool:
        """Whether the receipt is known not to be that of this job's effect with the name."""
        return bool(receipt.stamp) and not receipt.stamp.startswith(self._prefix(name))

    def owner_of(self, receipt: Stored) -> "Stamp | None":
        return self._owners.get(receipt.identity)

    def own(self, receipt: Stored) -> bool:
        """Return False if another effect owns the receipt."""
        if self._owners.setdefault(receipt.identity, self) is not self:
            return False
        self._owned.add(receipt.identity)
        return True

    def disown(self) -> None:
        while self._owned:
            del self._owners[self._owned.pop()]

    def _prefix(self, name: str) -> str:
        return digest(*self._job, name)[:8].hex() + "."


def _owners_of(job: Job) -> _Owners:
    new: _Owners = {}
    owners = _owners_by_job.setdefault(id(job), new)
    if owners is new:
        weakref.finalize(job, _owners_by_job.pop, id(job))
    return owners
