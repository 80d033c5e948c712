"""Calls that wait their turn at a gate."""

from collections.abc import Iterable, Mapping

from . import _wire
from ._durations import Duration, format_duration, seconds
from ._errors import InvalidError
from ._held import Held
from ._link import Link
from ._options import items, whole_number
from ._server import segment, text

Amounts = Mapping[str, int]
"""So much of each budget, by its name. A name that the key has no budget for counts for nothing."""


def gate_path(name: str) -> str:
    return f"/v1/gates/{segment('gate', name)}"


async def read_key(link: Link, gate: str, key: str) -> _wire.GateKey:
    wanted = {"text": text("key", key), "gate": text("gate", gate)}  # a credential stays out of the URL
    found: _wire.GateKey = (await link.server.call("POST", "/v1/lookup", wanted))["gate_keys"][0]
    return found


def amounts(field: str, given: Amounts) -> dict[str, int]:
    """Check amounts here, since a release that the server refused would leave its place taken."""
    if not isinstance(given, Mapping):
        raise InvalidError.of(field, "must be a dict of whole numbers, by the names of budgets")
    return {text(field, name): whole_number(f"{field}.{name}", amount, 0, 10**12) for name, amount in given.items()}


class Pass(Held):
    """One call's turn at a gate, for one `with` or `async with`. `Gate.acquire` makes it.

    Inside the block, `key` says which of the keys it is for. Leaving the block releases it, and raises
    `LeaseLostError` if it was lost meanwhile. In `async with`, losing it also cancels the block.
    """

    def __init__(
        self,
        link: Link,
        gate: str,
        keys: str | Iterable[str],
        *,
        prefer: str | None,
        cost: Amounts,
        wait: Duration | None,
        lease: Duration,
    ) -> None:
        self._cost = amounts("cost", cost)
        self._used: dict[str, int] = {}
        self._remaining: dict[str, int] = {}
        self._hold = 0.0
        wanted: dict[str, object] = {"cost": self._cost}
        if isinstance(keys, str):
            wanted["key"] = text("key", keys)
        else:
            wanted["keys"] = [text("keys", key) for key in items("keys", keys)]
        if prefer is not None:
            wanted["prefer"] = text("prefer", prefer)
        super().__init__(link, gate_path(gate), wanted, f"the pass at gate {gate}", wait, lease)

    def __repr__(self) -> str:
        return f"<Pass fence={self.fence}>"  # its key may be a credential

    def use(self, used: Amounts) -> None:
        """Say what the call really used. The rest of its cost comes back, and a budget never named is charged it."""
        self._check_open()
        self._used |= amounts("used", used)

    def remaining(self, left: Amounts) -> None:
        """Say what the service reports to be left of each budget. That may lower a balance, and never raises one."""
        self._check_open()
        self._remaining |= amounts("remaining", left)

    def hold(self, duration: Duration) -> None:
        """From the release on, let no call start on the key for this long, or for 15 minutes if that is less."""
        self._check_open()
        self._hold = max(self._hold, seconds("hold", duration))

    def _check_open(self) -> None:
        if self._released:
            raise InvalidError("the pass has been released: call this inside its block")

    def _settlement(self, *, unused: bool) -> Mapping[str, object]:
        used = dict.fromkeys([*self._cost, "requests"], 0) if unused else self._used
        return {"used": used, "remaining": self._remaining, "hold": format_duration("hold", self._hold)}


class Gate:
    """Makes calls to a rate-limited service wait their turn, key by key and across processes. See `Client.gate`."""

    def __init__(self, link: Link, name: str) -> None:
        self.name = text("gate", name)
        self._link = link

    def __repr__(self) -> str:
        return f"<Gate {self.name!r}>"

    def acquire(
        self,
        keys: str | Iterable[str],
        *,
        prefer: str | None = None,
        cost: Amounts | None = None,
        wait: Duration | None = None,
        lease: Duration = 30,
    ) -> Pass:
        """Make a pass to enter with `with` or `async with`: for a key, or for whichever of several can start soonest.

        Entering waits in line: for ever, or for `wait` and then it raises `KeyBusyError`. `cost` is reserved of the
        key's budgets until the block ends. `prefer` is the key to take if it can start as soon as any.
        """
        cost = {} if cost is None else cost
        return Pass(self._link, self.name, keys, prefer=prefer, cost=cost, wait=wait, lease=lease)
