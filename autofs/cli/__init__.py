"""The command line. Each command imports what it needs when it runs, so that ``--help`` is quick."""

import os
import signal
import sys
import time

# When the command began. The budget covers all of it, imports included.
started = 0.0


def main() -> None:
    global started
    started = time.monotonic()
    from autofs.cli.app import app
    from autofs.cli.terminal import fail, logs_as_warnings
    from autofs.errors import UserError

    # A container is stopped with SIGTERM, which then does what Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with logs_as_warnings():
            app(prog_name="autofs")
    except UserError as error:
        fail(str(error))
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        fail(str(error))
        sys.exit(2)
    finally:
        signal.signal(signal.SIGTERM, before)
