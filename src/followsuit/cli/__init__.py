"""The `followsuit` command."""

import atexit
import gc
import os
import sys

COLLECT_EVERY = 1_000_000
"""New objects. Imports and figures make many that last, which Python would search every 700."""


def main() -> None:
    if sys.argv[1:2] not in (["node"], ["live"]):  # In real time, many short pauses beat one long one.
        gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)  # Spares a last search of everything.
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or leaving would flush it again.
        if not isinstance(error, BrokenPipeError):
            print(f"error: The output cannot be written: {error}. Send it elsewhere.", file=sys.stderr)
        sys.exit(2)
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", 130) == 130:
            os._exit(130)  # Without waiting for the compiler's thread.
        raise


def _dispatch(arguments: list[str]) -> None:
    import typer

    from followsuit.cli.app import build_app
    from followsuit.cli.commands.examples import examples

    if arguments not in (["examples"], ["examples", "--json"]):
        build_app("".join(arguments[:1]))(prog_name="followsuit")
        return
    try:  # Typer loads pydantic to parse any command, which takes longer than all of this one.
        examples(as_json="--json" in arguments)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
