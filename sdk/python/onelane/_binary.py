"""Finds the `onelane` program."""

import os
from pathlib import Path

from ._errors import InvalidError


def find_binary() -> str:
    """Return the path in ONELANE_BINARY, or else that of the binary in this package."""
    bundled = Path(__file__).parent / "bin" / ("onelane.exe" if os.name == "nt" else "onelane")
    chosen = os.environ.get("ONELANE_BINARY")
    if chosen and not (os.path.isfile(chosen) and os.access(chosen, os.X_OK)):
        raise InvalidError.of("ONELANE_BINARY", f"{chosen!r} is not a program")
    if not chosen and not bundled.is_file():
        raise InvalidError.of(
            "ONELANE_BINARY",
            "this copy of the package has no onelane program; install the wheel for your platform, or set its path",
        )
    return os.path.abspath(chosen or bundled)
