"""Reading a user's text, and writing files whole or not at all."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.phrases import nearest

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
        fix = "Free some space, or choose another place." if error.errno in _FULL else "Choose another place."
        raise ScenarioError("", cause, fix, str(path)) from error


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    """As UTF-8 with the line ends that it has, whole or not at all."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))
    return Path(path)


def read_text(path: Path, key: str) -> str:
    """The UTF-8 text of the file that `key` names."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, key)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        fix = 'Save it as UTF-8. A spreadsheet calls that "CSV UTF-8".'
        raise ScenarioError(key, f"{path} is not UTF-8 text.", fix) from None


def read_bytes(path: Path, key: str) -> bytes:
    """The content of the file that `key` names."""
    try:
        if not path.is_file():
            raise ScenarioError(
                key, f"{path} {'is not a file' if path.exists() else 'does not exist'}.", _hint(path)
            )
        if path.stat().st_size > limits.FILE_BYTES:
            raise ScenarioError(key, f"{path} is over {limits.FILE_BYTES >> 20} MiB.", "Use a smaller file.")
        return path.read_bytes()
    except OSError as error:
        raise ScenarioError(key, f"The file cannot be read: {error}.", "Check the path.") from None


def _hint(path: Path) -> str:
    """What to do about a file that is not there."""
    if not str(path).isprintable():
        return "In double quotes, '\\' starts an escape such as '\\n'. Write the path with '/'."
    beside = [other.name for other in path.parent.iterdir() if other != path] if path.parent.is_dir() else []
    match = nearest(path.name, beside)
    return f"Did you mean {match}?" if match else "Check the path."
