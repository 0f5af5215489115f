"""A full disk, a cache that cannot be written and two runs at once lose nothing."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import casadi as ca
import pytest
from small import TEXT
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.cli.output import Output
from followsuit.cli.pages import Page
from followsuit.cli.terminal import Terminal
from followsuit.engine.batch import Batch
from followsuit.engine.llvm import target
from followsuit.files import write_text

resource = pytest.importorskip("resource")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.toml").write_text(TEXT)


@contextmanager
def full_disk(size=100):
    """No file may grow past so many bytes."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def followsuit(line):
    return CliRunner().invoke(build_app(), line.split())


def contents(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.stat().st_size
    }


@pytest.mark.parametrize(
    "line",
    [
        "run small.toml --no-report --out out",
        "export small.toml --agent 1 --set simulation.sample_time=0.01 --out out",
        "sweep small.toml --no-report --runs 2 --out out",
        "new platoon out/platoon.toml --force",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_full_disk_keeps_the_earlier_files(line):
    assert followsuit(line).exit_code == 0
    before = contents("out")
    with full_disk():
        failed = followsuit(line)
    assert failed.exit_code == 2 and "Free some space" in failed.output
    assert contents("out") == before
    assert followsuit(line).exit_code == 0


def test_a_disk_that_fills_midway_leaves_one_run():
    line = "run small.toml --csv --out {} --set simulation.duration={}"
    assert followsuit(line.format("out", 1)).exit_code == 0
    before = contents("out")
    room = len(before[Path("out/result.npz")]) * 3 // 2
    with full_disk(room):
        failed, fresh = (followsuit(line.format(out, 2)) for out in ("out", "fresh"))
    assert failed.exit_code == 2 and "out/result.csv" in failed.output and "Replaced" not in failed.output
    assert contents("out") == before
    assert fresh.exit_code == 2 and set(contents("fresh")) == {
        Path("fresh/result.npz"),
    }


def test_an_interrupt_keeps_the_new_files_and_none_of_the_earlier_run(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    assert followsuit("run small.toml --out out").exit_code == 0
    monkeypatch.setattr(Page, "write_run", interrupt)
    assert followsuit("run small.toml --out out --set simulation.duration=0.25").exit_code == 130
    assert (
        list(contents("out")) == [Path("out/result.npz")]
        and fs.load_result("out/result.npz").time[-1] == 0.25
    )


@pytest.mark.parametrize("fault", ["full", "not a folder", "damaged"])
def test_a_cache_that_fails_only_costs_time(fault, monkeypatch):
    monkeypatch.setenv("FOLLOWSUIT_CACHE", "small.toml/cache" if fault == "not a folder" else "cache")
    monkeypatch.setattr(target, "CACHED_SIZE", 0)

    def square(value):
        target.link.cache_clear()
        x = ca.SX.sym("x")
        return Batch([x], [x * x + len(fault)])([value])[0].item() - len(fault)

    if fault == "full":
        with full_disk():
            assert square(3) == 9
        assert not contents("cache")
        return
    assert square(3) == 9
    stored = contents("cache")
    assert len(stored) == (fault == "damaged")
    for path, code in stored.items():
        path.write_bytes(code[:-50])
    assert square(4) == 16


def test_a_run_writes_only_to_its_folder_and_the_cache():
    """So the installed package may be read-only. Root may write anywhere, hence the audit and no chmod."""
    watch = """
import os, sys
def watch(event, args):
    opens = event == "open" and not isinstance(args[0], int) and args[2] & (os.O_WRONLY | os.O_RDWR)
    if opens or event == "os.mkdir":
        print("writes", os.path.abspath(args[0]))
sys.addaudithook(watch)
from followsuit.cli import main
main()
"""
    line = "run published-arms --no-report --set simulation.duration=0.1"
    done = subprocess.run(
        [sys.executable, "-B", "-c", watch, *line.split()], capture_output=True, text=True, check=True
    )
    written = [Path(row[7:]) for row in done.stdout.splitlines() if row.startswith("writes ")]
    homes = Path.cwd(), target.cache_folder()
    assert written and all(
        any(path.is_relative_to(home) or home.is_relative_to(path) for home in homes) for path in written
    )


def started():
    return Output(Terminal(False), Path("out"), "", ["a", "b"], force=False)


def write(output, name, text):
    path = output.write_text(name, text)
    output.finish()
    return path


def test_overlapping_commands_each_keep_their_files_together():
    write(started(), "a", "old")
    outputs = [started() for _ in range(3)]
    for name in "ab":
        for number, output in enumerate(outputs):
            output.write_text(name, f"run {number}")
    for output in outputs:
        output.finish()
    assert contents("out") == {
        Path(folder, name): f"run {number}".encode()
        for number, folder in enumerate(["out", "out/run-2", "out/run-3"])
        for name in "ab"
    }
    assert write(started(), "a", "later") == Path("out/a")


def test_a_slow_command_notices_those_that_came_and_went():
    slow = started()
    for text in ("first", "second"):
        write(started(), "a", text)
    write(slow, "a", "slow")
    assert contents("out") == {Path("out/a"): b"second", Path("out/run-2/a"): b"slow"}


def test_a_file_that_appears_during_the_work_is_kept():
    output = started()
    write_text("out/a", "mine")
    write(output, "a", "result")
    assert contents("out") == {Path("out/a"): b"mine", Path("out/run-2/a"): b"result"}


def test_two_processes_at_once_leave_both_results():
    # Each waits, after it has checked the folder, until both have.
    meet = """
import sys
from followsuit.cli import main
from followsuit.tasks import simulate as module
usual = module.simulate
def simulate(*args, **keys):
    print("ready", file=sys.stderr, flush=True)
    input()
    return usual(*args, **keys)
module.simulate = simulate
main()
"""
    line = "run small.toml --no-report --out out --set simulation.duration={}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    runs = [subprocess.Popen([sys.executable, "-c", meet, *line.format(k).split()], **pipes) for k in (1, 2)]
    for run in runs:
        assert run.stderr.readline() == b"ready\n"
    for run in runs:
        run.stdin.write(b"\n")
        run.stdin.flush()
    for run in runs:
        run.communicate()
        assert run.returncode == 0
    assert sorted(fs.load_result(path).time[-1] for path in Path("out").rglob("result.npz")) == [1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
def test_standard_output_on_a_full_disk_is_an_error_without_a_traceback():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "followsuit", "--version"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.startswith("error: ") and done.stderr.count("\n") == 1
