"""The `followsuit` command."""

import os
import sys


def main() -> None:
    try:
        from followsuit.cli.app import build_app

        try:
            build_app()(prog_name="followsuit")
        finally:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or leaving would flush it again.
        if not isinstance(error, BrokenPipeError):
            print(f"error: The output cannot be written: {error}. Send it elsewhere.", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
