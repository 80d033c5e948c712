"""The `onelane` command, and `python -m onelane`: both become the binary."""

import os
import subprocess
import sys

from ._binary import find_binary
from ._errors import InvalidError


def main() -> None:
    """Run the binary with this process's arguments."""
    try:
        command = [find_binary(), *sys.argv[1:]]
    except InvalidError as error:
        sys.exit(f"onelane: {error}")
    if os.name == "nt":  # there, exec returns to the shell while the program runs on
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
