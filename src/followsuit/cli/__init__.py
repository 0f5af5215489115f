"""The `followsuit` command."""

import sys


def main() -> None:
    try:
        from followsuit.cli.app import build_app

        build_app()(prog_name="followsuit")
    except KeyboardInterrupt:
        sys.exit(130)
