"""The folder that a command writes into. It replaces only what followsuit wrote and nobody has changed."""

import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from followsuit.cli.terminal import Terminal
from followsuit.errors import ScenarioError
from followsuit.files import write_text

LEDGER = ".followsuit"
"""A folder with one empty file for each file written, named by that file's name and fingerprint."""
TURN = "turn-"
"""In the ledger, with a number that each command raises when it starts to write."""


class Output:
    """Make it before the work, with the `names` to be written, so that a refusal costs nothing.

    The files take their places together when the command ends, so that the folder holds one run. If
    another command writes to the folder in the meantime, this one moves to a new folder within it.
    """

    def __init__(
        self, term: Terminal, out: Path | None, name: str, names: Iterable[str], force: bool
    ) -> None:
        self.term, self.folder = term, out or Path("results", name)
        self.force, self._writing = force, False
        self._names, self._written = list(names), list[str]()
        self._hidden: Path | None = None
        term.outputs.append(self)
        try:
            self._check_folder()
            self._turn = self._last_turn()
            for file in self._names:
                self._check_file(self.folder / file)
        except OSError as error:
            raise ScenarioError(
                "--out", f"{error.strerror}.", "Choose another folder.", str(self.folder)
            ) from None

    def write(self, name: str, writer: Callable[[Path], object]) -> Path:
        """Calls `writer` with a hidden path. Gives the path that the file will have."""
        self._written.append(name)
        self._claim_folder()
        self.term.hold()
        self._hidden = self._hidden or Path(tempfile.mkdtemp(prefix="new-", dir=self.folder / LEDGER))
        try:
            writer(self._hidden / name)
        except BaseException as error:
            self._written.pop()
            if isinstance(error, ScenarioError) and error.file == str(self._hidden / name):
                error.file = str(self.folder / name)
            raise
        return self.folder / name

    @property
    def replaces(self) -> bool:
        """Whether the files of an earlier command are in the way."""
        return any((self.folder / name).exists() for name in (*self._names, *self._written))

    def finish(self, whole: bool = True) -> None:
        """Puts the files in place. If they are not the `whole` set, the rest of the earlier set goes."""
        if self._hidden and self._written:
            self._claim_folder()
            for name in () if whole else set(self._names) - set(self._written):
                if self.is_ours(name):
                    self._receipt(self.folder / name).unlink()
                    (self.folder / name).unlink()
            for file in sorted(self._hidden.glob("*/*")):  # Those that a saved scenario names.
                _move(file, self.folder / file.relative_to(self._hidden))
            # All move before anything is printed, as printing may fail.
            lines = [self._put_in_place(self._hidden / name, self.folder / name) for name in self._written]
            for line in lines:
                self.term.say(line)
        self.discard()

    def discard(self) -> None:
        if self._hidden:
            shutil.rmtree(self._hidden, ignore_errors=True)
        self._hidden, self._written = None, []

    def _put_in_place(self, file: Path, path: Path) -> str:
        earlier, receipt = self._receipt(path) if path.is_file() else None, self._receipt(file)
        _move(file, path)
        receipt.touch()
        if earlier and earlier != receipt:
            earlier.unlink(missing_ok=True)
        self.term.data.setdefault("files", []).append(str(path))
        return f"{'Replaced' if earlier else 'Wrote'} {path}"

    def _claim_folder(self) -> None:
        while not self._has_turn() or any(map(self._is_kept, self._written)):
            self._step_aside()

    def write_text(self, name: str, text: str) -> Path:
        return self.write(name, lambda path: write_text(path, text))

    def is_ours(self, name: str) -> bool:
        """Whether the file exists, as followsuit wrote it."""
        path = self.folder / name
        return path.is_file() and self._receipt(path).exists()

    def _is_kept(self, name: str) -> bool:
        return (self.folder / name).exists() and not (self.force or self.is_ours(name))

    def _last_turn(self) -> int:
        numbers = (path.name.removeprefix(TURN) for path in (self.folder / LEDGER).glob(f"{TURN}*"))
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def _has_turn(self) -> bool:
        """Whether no other command has begun to write here since this one started."""
        if not self._writing:
            ledger, self._turn, self._writing = self.folder / LEDGER, self._turn + 1, True
            ledger.mkdir(parents=True, exist_ok=True)
            try:
                (ledger / f"{TURN}{self._turn}").touch(exist_ok=False)
            except FileExistsError:
                return False
            (ledger / f"{TURN}{self._turn - 1}").unlink(missing_ok=True)
        return self._last_turn() == self._turn

    def _step_aside(self) -> None:
        for number in itertools.count(2):
            with suppress(FileExistsError):
                (aside := self.folder / f"run-{number}").mkdir()
                break
        self.term.say(
            f"Something else has written to {self.folder} in the meantime, so this goes to {aside}."
        )
        self.folder, self._turn, self._writing = aside, 0, False

    def _check_folder(self) -> None:
        existing = next(path for path in (self.folder, *self.folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise ScenarioError("--out", f"{existing} is a file.", "Name a folder.")
        if not os.access(existing, os.W_OK):
            raise ScenarioError("--out", f"{existing} cannot be written to.", "Choose another folder.")

    def _check_file(self, path: Path) -> None:
        if path.is_dir():
            raise ScenarioError("--out", f"{path} is a folder.", "Move it, or write somewhere else.")
        if self._is_kept(path.name):
            cause = f"{path} exists, and is not a file that followsuit left there."
            raise ScenarioError("--out", cause, "Choose another folder, or add --force to replace it.")

    def _receipt(self, path: Path) -> Path:
        status = path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return self.folder / LEDGER / f"{path.name}.{_fingerprint(path, version)}"


@lru_cache
def _fingerprint(path: Path, version: tuple[int, ...]) -> str:
    """A file is read again only when its `version` has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()[:16]


def _move(file: Path, path: Path) -> None:
    """Through a link, if `path` is one."""
    path.parent.mkdir(exist_ok=True)
    shutil.move(file, path.resolve()) if path.is_symlink() else file.replace(path)
