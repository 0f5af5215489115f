"""Gathers the commands."""

import importlib
import pkgutil
from typing import Annotated

import typer

from followsuit.cli import commands

_FIRST = ("examples", "new", "check", "run")


def build_app(only: str = "") -> typer.Typer:
    """If `only` names a command, the others are left out, which starts sooner."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        epilog="Exit status: 0 done, 1 the computation failed, 2 bad input, 130 interrupted.",
    )
    app.callback()(_root)
    found = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in found else dict.fromkeys([*_FIRST, *found]):
        command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
        app.command(name, short_help=command.__doc__)(command)  # so that the list wraps it, uncut
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"followsuit {version('followsuit')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Leader-following control for networks of nonlinear agents.

    Start with `followsuit examples`, then `followsuit run NAME`.
    """
