"""Reading a user's text, and writing files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from followsuit import limits
from followsuit.errors import ScenarioError


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `path` if the block succeeds.

    Missing folders are made. A place that cannot be written is a `ScenarioError`.
    """
    target = Path(path).resolve()
    temporary = target.with_name(f".{os.urandom(8).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = f"It cannot be written: {error.strerror or error}."
        raise ScenarioError("", cause, "Choose another place.", str(path)) from error


def read_text(path: Path, key: str) -> str:
    """The UTF-8 text of the file that `key` names."""
    try:
        if path.is_file() and path.stat().st_size <= limits.FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScenarioError(key, f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise ScenarioError(key, f"The file cannot be read: {error}.", "Check the path.") from None
    if path.is_file():
        raise ScenarioError(key, f"{path} is over {limits.FILE_BYTES >> 20} MiB.", "Use a smaller file.")
    cause = "is not a file" if path.exists() else "does not exist"
    raise ScenarioError(key, f"{path} {cause}.", "Check the path.")
