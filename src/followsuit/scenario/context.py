"""What a table may know about the rest of its scenario while it is built."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from followsuit.files import read_text


@dataclass(frozen=True)
class Context:
    """Pydantic validators find it as `info.context`."""

    agents: int = 1
    states: int | None = None
    """How many states the other tables imply, for a plant that does not say."""
    labels: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    """While a model is built: its plant's states and inputs, for a table that does not name its own."""
    led: bool = True
    """Whether the scenario has a leader."""
    terms: tuple[str, ...] = ()
    """The names of the coupling's terms. A plant has each as a parameter that is zero."""
    holding: bool = False
    """Whether the agents hold an object."""
    folder: Path = field(default_factory=Path)
    """Where relative paths start."""
    stored: Mapping[str, str] = field(default_factory=dict)
    """Copies of files, which are used in their place."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file read so far, by the name that the scenario gives it."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how those files were read."""

    def read(self, key: str, name: str, reader: Callable[[Path, str], str] = read_text) -> str:
        """The text of the file that `key` names: its stored copy, or else the file beside the scenario.

        `reader` may turn another format into text.
        """
        if name not in self.files:
            self.files[name] = self.stored.get(name) or reader(locate(self.folder, name), key)
        return self.files[name]


def locate(folder: Path, name: str) -> Path:
    """The file that a scenario in `folder` calls `name`. A path written on Windows works everywhere."""
    return folder / os.path.expanduser(name.replace("\\", "/") if name.isprintable() else name)  # noqa: PTH111
