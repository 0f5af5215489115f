"""`followsuit new`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Force, open_scenario
from followsuit.cli.terminal import terminal
from followsuit.errors import ScenarioError
from followsuit.examples import paths
from followsuit.phrases import quote, suggest


def new(
    example: Annotated[str, typer.Argument(metavar="EXAMPLE", help="A name from `followsuit examples`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The scenario file to make.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Copy a bundled scenario, and the files that it names, to edit."""
    with terminal(as_json) as term:
        from followsuit.files import atomic

        bundled = paths()
        if example not in bundled:
            raise ScenarioError("", f"There is no example {quote(example)}.", suggest(example, bundled))
        if os.path.isdir(file):  # noqa: PTH112  (it never raises)
            raise ScenarioError(
                "", "It is a folder.", f"Name a file, such as {file / example}.toml.", str(file)
            )
        source = bundled[example]
        copies = {file: source.read_bytes()}
        for name in open_scenario(str(source), None).files:
            copies[file.parent / name] = (source.parent / name).read_bytes()
        for path, content in copies.items():
            if os.path.lexists(path) and not force and (path == file or not _holds(path, content)):
                raise ScenarioError(
                    "", "It exists.", "Choose another name, or add --force to replace it.", str(path)
                )
        for path, content in copies.items():
            with atomic(path) as temporary:
                temporary.write_bytes(content)
            term.say(f"Wrote {path}")
        term.data["files"] = [str(path) for path in copies]
        term.say(f"Edit it, then: followsuit run {shlex.quote(str(file))}")


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
