"""What only a real process shows: its imports, and how it takes Ctrl-C."""

import re
import signal
import subprocess
import sys

import pytest

HEAVY = {"scipy", "matplotlib", "pandas", "networkx", "control"}


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "casadi", "pydantic", "llvmlite", *HEAVY}),
        ("examples", {"numpy", "casadi", "pydantic", "llvmlite", *HEAVY}),
        ("examples --json", {"numpy", "casadi", "pydantic", "llvmlite", *HEAVY}),
        ("run published-arms --set simulation.duration=0.1", HEAVY),
    ],
)
def test_a_command_imports_only_what_it_needs(line, unwanted, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "followsuit", *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_long_work_shows_progress_and_stops_cleanly_on_ctrl_c(tmp_path):
    start = "from followsuit.cli import main, terminal; terminal.LINE_EVERY = 0.1; main()"
    line = "run published-arms --set simulation.duration=100000"
    with subprocess.Popen(
        [sys.executable, "-c", start, *line.split()],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stderr.readline().endswith("%\n")
            process.send_signal(signal.SIGINT)
            _, rest = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 130
    assert rest.endswith("error: Interrupted.\n") and "Traceback" not in rest
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_does_not_wait_for_the_compiler(tmp_path):
    start = """
import signal, threading
from followsuit.cli import main
from followsuit.engine.llvm import target

def endless(*_):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
target._link = endless
main()
"""
    command = [sys.executable, "-c", start, "run", "published-arms"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 130 and done.stderr.endswith("error: Interrupted.\n")
