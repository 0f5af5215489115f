"""Opens a scenario file or a bundled example."""

from collections.abc import Mapping
from itertools import takewhile
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from followsuit import examples
from followsuit.display.text import shortened
from followsuit.errors import ScenarioError
from followsuit.files import read_text
from followsuit.phrases import nearest
from followsuit.scenario.objects import own_copy, texts
from followsuit.scenario.scenario import Scenario
from followsuit.scenario.syntax import parse_toml

LONGEST_DESCRIPTION = 1000


def load(scenario: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> Scenario:
    """The scenario at a path, or the bundled one of that name, with `changes` made as by `Scenario.set`.

    Raises `ScenarioError`, which names the file, the key, the cause and the fix.
    """
    source = fspath(scenario)
    path = _locate(source)
    if path.suffix.lower() == ".npz":
        fix = "Open it with `followsuit report`, or in Python with load_result."
        raise ScenarioError("", "It is a result, not a scenario.", fix, source)
    text = read_text(path, "")
    try:
        tables = own_copy(parse_toml(text), "")
    except ScenarioError as error:
        error.file = source
        raise
    folder, files = path.absolute().parent, {}
    if path != Path(source):
        # An example brings its own files. Any that the user names are in the current folder.
        beside = {file.name for file in folder.iterdir()}
        files = {name: read_text(folder / name, "") for name in texts(tables) if name in beside}
        folder = Path.cwd()
    return Scenario.unchecked(tables, path.stem, source, folder, files, _comment(text)).set(changes or {})


def _comment(text: str) -> str:
    """The first lines, as far as they are comments, as sentences. An editor's `#:schema` line is left out."""
    lines = takewhile(lambda line: line.startswith("#"), map(str.strip, text.lstrip().splitlines()))
    kept = (line if any(map(str.isalnum, line)) else "" for line in lines if not line.startswith("#:"))
    paragraphs = (
        " ".join(text.split()) for text in "\n".join(line.lstrip("# ") for line in kept).split("\n\n")
    )
    words = (text + "." * text[-1].isalnum() for text in paragraphs if text)
    return shortened(" ".join(words), LONGEST_DESCRIPTION)


def _locate(source: str) -> Path:
    path, bundled = Path(source), examples.paths()
    try:
        if path.is_file():
            return path
        if source in bundled:
            return bundled[source]
        cause = "It is not a file." if path.exists() else "There is no such file or bundled scenario."
        beside = [str(other) for other in path.parent.glob("*.toml")]
    except OSError as error:
        cause = f"It cannot be opened: {error.strerror}."
        raise ScenarioError("", cause, "Check the path.", source) from None
    if match := nearest(source, [*bundled, *beside]):
        raise ScenarioError("", cause, f"Did you mean {match}?", source)
    raise ScenarioError("", cause, "Check the path; `followsuit examples` lists the bundled ones.", source)
