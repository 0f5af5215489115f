"""A node's memory as an `.npz` file."""

import hashlib
import io
import logging
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from followsuit.deploy.program import LARGEST
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Store, walk
from followsuit.engine.storage import operations
from followsuit.errors import ScenarioError
from followsuit.files import atomic
from followsuit.parameters import Array
from followsuit.phrases import listing, quote

FORMAT, EARLIER = "followsuit node 2", "followsuit node 1"


def state_of(machine: Machine) -> list[Array]:
    """The arrays that hold all of a machine's state. Long tables that it only reads are left out."""
    program = machine.compiled.program
    written = {s.buffer for body in program.entries.values() for s in walk(body) if isinstance(s, Store)}
    return [
        *machine.data.values(),
        *(a for buffer, a in machine.buffers.items() if buffer in written or a.size < 4096),
    ]


def identity(compiled: Compiled, blank: Sequence[Array]) -> str:
    """Equal for nodes whose memory is laid out alike, and that have the same parameters and neighbours."""
    digest = hashlib.sha256(repr([operations(body) for body in compiled.program.entries.values()]).encode())
    for array in blank:
        # Single precision, so that another machine's rounding in a derived gain does not matter.
        digest.update(array.clip(-LARGEST, LARGEST).astype("<f4").tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Snapshot:
    identity: str
    state: Array
    memory: dict[str, Array]
    file: str | None
    earlier: bool
    """Whether it is from the first release, whose nodes ran other code. Only its named memory is of use."""

    def fitting(self, sizes: Mapping[str, int], wanted: Iterable[str] | None) -> list[str]:
        """Of the `wanted` memories of an earlier node, or else of all, those that still mean the same."""
        changed = {name for name, value in self.memory.items() if value.shape != (sizes.get(name),)}
        if unknown := [name for name in changed - sizes.keys() if not name.startswith("_")]:
            cause = f"It was saved under another law, with the memory {quote(unknown[0])}."
            raise ScenarioError("", cause, "Restore it into a node of the scenario that saved it.", self.file)
        if wanted is None:
            wanted = [name for name in self.memory if not (changed and name.startswith("_"))]
        if lost := [name for name in wanted if name in changed]:
            logging.getLogger("followsuit").warning(
                f"The law has changed since this memory was saved, so {listing(lost)} will start afresh."
            )
        return [name for name in wanted if name not in changed]

    def copy_into(self, identity: str, arrays: Sequence[Array]) -> None:
        ends = np.cumsum([array.size for array in arrays])
        if identity != self.identity or self.state.shape != (ends[-1],):
            cause = "This memory was saved by another agent, or under another scenario."
            raise ScenarioError("", cause, 'To take over what was learned, pass only=["weights"].', self.file)
        for array, values in zip(arrays, np.split(self.state, ends[:-1]), strict=True):
            array[...] = values.reshape(array.shape)


def write(
    identity: str, arrays: Sequence[Array], memory: Mapping[str, Array], path: str | PathLike[str] | None
) -> bytes:
    content = io.BytesIO()
    named: dict = {f"memory {name}": value for name, value in memory.items()}
    state = np.concatenate([array.ravel() for array in arrays])
    np.savez(content, format=FORMAT, identity=identity, state=state, **named)
    if path is not None:
        with atomic(path) as temporary:
            temporary.write_bytes(content.getvalue())
    return content.getvalue()


def read(saved: bytes | str | PathLike[str]) -> Snapshot:
    file = None if isinstance(saved, bytes) else str(saved)
    try:
        with np.load(io.BytesIO(saved if isinstance(saved, bytes) else Path(saved).read_bytes())) as arrays:
            memory = {
                k.removeprefix("memory "): arrays[k].astype(float) for k in arrays if k.startswith("memory ")
            }
            version = str(arrays["format"])
            if version in (FORMAT, EARLIER) and all(np.isfinite(value).all() for value in memory.values()):
                state = arrays["state"].astype(float)
                return Snapshot(str(arrays["identity"]), state, memory, file, version == EARLIER)
    except OSError as error:
        raise ScenarioError("", f"It cannot be read: {error.strerror}.", "Check the path.", file) from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        pass
    cause = "This is not a node's memory, or it is damaged, or from another version."
    raise ScenarioError("", cause, "Use what `save` gave.", file)
