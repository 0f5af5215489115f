"""The host processor: its vector width, and LLVM's compiler for it."""

import contextlib
import functools
import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from followsuit.errors import ScenarioError
from followsuit.files import atomic

CACHED_SIZE = 150_000
"""Modules with more characters than this take long enough to compile to be kept on disk."""
LONG_EQUATIONS = 150

_compiling = threading.Lock()


@functools.cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


def _register_width() -> int:
    return 8 if _features().get("avx512f") else 4 if _features().get("avx2") else 2


@dataclass(frozen=True)
class Target:
    """`width` lanes make a block."""

    width: int

    @classmethod
    def host(cls, operations: int = 0, most: int = 8) -> "Target":
        """The best for equations of this length, up to `most` lanes. Two registers a block share the
        loop's overhead among more lanes, but long equations would run out of registers.
        """
        width = _register_width()
        short = operations < LONG_EQUATIONS * (3 if width == 8 else 1)  # AVX-512 has twice the registers.
        return cls(min(most, width * (2 if short else 1)))


def cache_folder() -> Path:
    return Path(os.environ.get("FOLLOWSUIT_CACHE") or platformdirs.user_cache_dir("followsuit"))


def _object_code(source: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return machine.emit_object(module)


def _cached_object_code(source: str, machine: Any) -> bytes:
    host = f"{llvmlite.__version__} {machine.triple} {llvm.get_host_cpu_name()} {_features().flatten()}"
    path = cache_folder() / f"{hashlib.sha256((host + source).encode()).hexdigest()}.code"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    code = _object_code(source, machine)
    with contextlib.suppress(OSError, ScenarioError):  # A full or read-only disk only costs time.
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic(path) as temporary:
            temporary.write_bytes(hashlib.sha256(code).digest() + code)
    return code


@functools.lru_cache(maxsize=64)
def link(source: str) -> Any:
    """Compiles LLVM assembly and loads it. The code lives as long as the returned engine."""
    worker = ThreadPoolExecutor(1)  # LLVM cannot be interrupted, but the wait for it can.
    try:
        return worker.submit(_link, source).result()
    finally:
        worker.shutdown(wait=False)


def _link(source: str) -> Any:
    with _compiling:
        features = _features().flatten()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=features, opt=1, jit=True
        )
        code = (_cached_object_code if len(source) > CACHED_SIZE else _object_code)(source, machine)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine
