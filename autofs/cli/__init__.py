"""The command line. Each command imports what it needs when it runs, so that ``--help`` is quick."""

import os
import sys
import time

# The budget covers the whole command, imports included.
STARTED = time.monotonic()


def main() -> None:
    from autofs.cli.app import app
    from autofs.cli.terminal import fail
    from autofs.errors import UserError

    try:
        app(prog_name="autofs")
    except UserError as error:
        fail(str(error))
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
