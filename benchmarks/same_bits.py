"""Whether each example's whole run has the same bits at every SIMD width, and on another machine.

    python benchmarks/same_bits.py FOLDER [EXAMPLE ...]

The first use runs every width and fills the folder. With a filled folder, it runs at this machine's width.
NumPy and SciPy may round gains differently here, so those runs start from the numbers in the folder.
"""

import hashlib
import itertools
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from cases import row

import followsuit as fs
from followsuit import examples
from followsuit.deploy.deployment import frozen
from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Machine
from followsuit.simulation import setup, simulation


def digest(scenario, visit):
    """Of the states and inputs. `visit` gets the numbers by name, and may overwrite them: first the
    parameters, whose zeros shape the code, and then all that the machine code is given.
    """
    run, values, starts, sets = Machine.run, setup._values, itertools.count(), itertools.count()

    def parameters(**owners):
        found, number = {name: np.array(array) for name, array in values(**owners).items()}, next(sets)
        for name, array in found.items():
            visit(f"{number} {name}", array)
        return found

    def watched(machine, entry, *arguments, **options):
        if entry == "start":
            number = next(starts)
            for k, array in enumerate([*machine.data.values(), *machine.buffers.values()]):
                visit(f"{machine.width} {number} {k}", array)
        run(machine, entry, *arguments, **options)

    with (
        mock.patch.object(setup, "_values", parameters),
        mock.patch.object(Machine, "run", watched),
        mock.patch.object(simulation, "_loops", {}),
    ):
        result = fs.simulate(scenario, threads=1)
    return hashlib.sha256(result.states.tobytes() + result.inputs.tobytes()).hexdigest()[:8]


def save(name, path):
    original, numbers, digests = fs.load(name), {}, []
    scenario = frozen(original)
    for width in (2, 4, 8, 16):
        with mock.patch.object(Target, "host", lambda *_, width=width: Target(width)):
            digests.append(digest(scenario, lambda key, array: numbers.update({key: array.copy()})))
    learned = {} if scenario is original else {"controller": scenario.to_dict()["tables"]["controller"]}
    np.savez_compressed(path, digest=digests[0], learned=json.dumps(learned), **numbers)
    row(name, "same" if len(set(digests)) == 1 else "DIFFERENT", f"widths 2 to 16: {', '.join(digests)}")


def compare(name, path):
    saved, equal = np.load(path), []

    def replace(key, array):
        equal.append(np.array_equal(array, saved[key], equal_nan=True))
        array[...] = saved[key]

    found = digest(fs.load(name).replace(**json.loads(str(saved["learned"]))), replace)
    gains = f"its own numbers are {'equal' if all(equal) else 'different'}"
    row(name, "same" if found == saved["digest"] else "DIFFERENT", f"{found}; {gains}")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    row("Example", "Bits", "Digests")
    row("---", "---", "---")
    for name in sys.argv[2:] or examples.paths():
        path = folder / f"{name}.npz"
        (compare if path.exists() else save)(name, path)
