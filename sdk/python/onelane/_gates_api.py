"""The calls for gates and their keys."""

from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping
from typing import Unpack

from . import _wire
from ._calls import Caller, call, listing, pages
from ._gate import Gate, gate_path, read_key
from ._options import GatePolicy, flag, items, to_wire


class GateCalls(Caller):
    def gate(self, name: str = "default") -> Gate:
        """Return a gate, at which calls wait their turn. `update_gate` makes it, if nothing else has."""
        return Gate(self._link, name)

    @listing
    def gates(self, prefix: str | None = None) -> AsyncIterator[list[_wire.Gate]]:
        """List the gates by name."""
        return pages(self._link, "/v1/gates", "gates", {"prefix": prefix})

    @call
    async def get_gate(self, gate: str = "default") -> _wire.Gate:
        """Read a gate's default policy."""
        found: _wire.Gate = await self._link.server.call("GET", gate_path(gate))
        return found

    @call
    async def update_gate(self, gate: str = "default", **policy: Unpack[GatePolicy]) -> _wire.Gate:
        """Change a gate's default policy, and make the gate if there is none. `budgets` replaces the whole set."""
        patch: _wire.GatePatch = {"key_policy": to_wire(policy, GatePolicy)}
        updated: _wire.Gate = await self._link.server.call("PATCH", gate_path(gate), patch)
        return updated

    @call
    async def delete_gate(self, gate: str, *, force: bool = False) -> None:
        """Delete a gate that has no keys, or with `force` whatever it has."""
        query = {"force": "true" if flag("force", force) else None}
        await self._link.server.call("DELETE", gate_path(gate), query=query, repeatable=False)

    @call
    async def get_gate_key(self, key: str, *, gate: str = "default") -> _wire.GateKey:
        """Read a key's policy, the use of its budgets, and what its calls wait for."""
        return await read_key(self._link, gate, key)

    @listing
    def gate_keys(self, gate: str = "default") -> AsyncIterator[list[_wire.GateKey]]:
        """List the keys that are in use, held or paced, or have a policy."""
        return pages(self._link, f"{gate_path(gate)}/keys", "keys", {})

    @call
    def update_gate_keys(
        self, keys: str | Iterable[str], *, gate: str = "default", **policy: Unpack[GatePolicy]
    ) -> Coroutine[None, None, None]:
        """Change the policy of one key or up to 10,000. `None` returns a field to the gate's default."""
        return self._patch_gate_keys(gate, keys, {"policy": to_wire(policy, GatePolicy)})

    @call
    def clear_hold(self, keys: str | Iterable[str], *, gate: str = "default") -> Coroutine[None, None, None]:
        """End the hold of each key that has one."""
        return self._patch_gate_keys(gate, keys, {"clear_hold": True})

    def _patch_gate_keys(
        self, gate: str, keys: str | Iterable[str], change: Mapping[str, object]
    ) -> Coroutine[None, None, None]:
        # An iterable is the caller's code, and so is read on the caller's thread.
        patch = {"keys": [keys] if isinstance(keys, str) else items("keys", keys), **change}

        async def send() -> None:
            await self._link.server.call("PATCH", f"{gate_path(gate)}/keys", patch)

        return send()
