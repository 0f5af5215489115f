"""The folder that a command writes into. It replaces only what followsuit wrote and nobody has changed."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from followsuit.cli.terminal import Terminal
from followsuit.errors import ScenarioError
from followsuit.files import atomic

LEDGER = ".followsuit"
"""A folder with one empty file for each file written, named by that file's name and fingerprint."""


class Output:
    """Make it before the work, with the `names` to be written, so that a refusal costs nothing."""

    def __init__(
        self, term: Terminal, out: Path | None, name: str, names: Iterable[str], force: bool
    ) -> None:
        self.term, self.folder = term, out or Path("results", name)
        try:
            self._check_folder()
            for file in names:
                self._check_file(self.folder / file, force)
        except OSError as error:
            raise ScenarioError(
                "--out", f"{error.strerror}.", "Choose another folder.", str(self.folder)
            ) from None

    def write(self, name: str, writer: Callable[[Path], object]) -> Path:
        """Calls `writer` with the file's path, and says what was written."""
        path = self.folder / name
        earlier = self._receipt(path) if path.is_file() else None
        writer(path)
        if earlier:
            earlier.unlink(missing_ok=True)
        with atomic(self._receipt(path)) as receipt:
            receipt.touch()
        self.term.say(f"{'Replaced' if earlier else 'Wrote'} {path}")
        self.term.data.setdefault("files", []).append(str(path))
        return path

    def is_ours(self, name: str) -> bool:
        """Whether the file exists, as followsuit wrote it."""
        path = self.folder / name
        return path.is_file() and self._receipt(path).exists()

    def _check_folder(self) -> None:
        existing = next(path for path in (self.folder, *self.folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise ScenarioError("--out", f"{existing} is a file.", "Name a folder.")
        if not os.access(existing, os.W_OK):
            raise ScenarioError("--out", f"{existing} cannot be written to.", "Choose another folder.")

    def _check_file(self, path: Path, force: bool) -> None:
        if path.is_dir():
            raise ScenarioError("--out", f"{path} is a folder.", "Move it, or write somewhere else.")
        if path.exists() and not (force or self.is_ours(path.name)):
            cause = f"{path} exists, and is not a file that followsuit left there."
            raise ScenarioError("--out", cause, "Choose another folder, or add --force to replace it.")

    def _receipt(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self.folder / LEDGER / f"{path.name}.{hashlib.file_digest(file, 'sha1').hexdigest()[:16]}"
