"""Finds the budgets that a transport charges nothing to, and that therefore do not limit it."""

import contextlib
import logging
import time

from ._errors import InvalidError, OnelaneError
from ._gate import Gate, read_key
from ._meters import Meter, MeterName

_log = logging.getLogger("onelane")
_TOKEN_BUDGETS = ("input_tokens", "output_tokens", "tokens")
_FRESH_FOR = 5  # how long a key's budgets are taken to be as they were


class BudgetCheck:
    """It is for the background thread."""

    def __init__(self, gate: Gate, meter: MeterName | Meter | None) -> None:
        self._gate = gate
        self._meter = meter
        self._passed: set[str] = set()
        self._passed_until = 0.0
        self._warned = False

    async def check(self, key: str) -> None:
        """Refuse a budget of tokens if there is no meter. Any other may be meant for calls that state their cost."""
        if not isinstance(self._meter, str | None):  # a meter of one's own may count any name
            return
        if time.monotonic() > self._passed_until:
            self._passed.clear()
            self._passed_until = time.monotonic() + _FRESH_FOR
        if key not in self._passed:
            for name in await self._budgets_of(key):
                self._judge(name)
            self._passed.add(key)

    async def _budgets_of(self, key: str) -> list[str]:
        with contextlib.suppress(OnelaneError):  # an outage stops no call that has its pass
            policy = (await read_key(self._gate._link, self._gate.name, key))["policy"]
            if policy["mode"] != "off":
                return list(policy.get("budgets", {}))
        return []

    def _judge(self, name: str) -> None:
        budget = f"the budget {name} of gate {self._gate.name}"
        if name in _TOKEN_BUDGETS:
            if not self._meter:
                raise InvalidError.of("meter", f"is required, or nothing would be charged to {budget}")
        elif name != "requests" and not self._warned:
            self._warned = True
            _log.warning("requests are not charged to %s, so it does not limit them", budget)
