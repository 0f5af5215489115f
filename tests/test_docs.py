"""Runs the code blocks of the README and of each page under docs/, in order, in one empty folder a page.

- A block with `title="NAME"` after its language is saved under that name. A saved scenario must load.
- Any other `toml` block is a part of a scenario: it must parse, and its keys must exist.
- `python` blocks run, and share their names.
- In `sh` blocks, each line runs and must exit with 0. Those that end in `&` run side by side.
  The README's lines that make a virtual environment are left to `.ci/run`.
- A block that follows the line `<!-- not run: REASON -->` needs other machines. Its options must still exist,
  as must those of commands in the prose, and the scripts that these name.
"""

import re
import shlex
import socket
import subprocess
import sys
import tomllib
import types
from contextlib import ExitStack, suppress
from pathlib import Path

import matplotlib
import pytest
import typer
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.deploy import endpoints
from followsuit.scenario.context import Context
from followsuit.scenario.format import KINDS_OF, check_tables, model_of, read

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^(<!-- not run: .+ -->\n+)?```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
PORTS = 8
COMMANDS = typer.main.get_command(build_app()).commands


def check_keys(tables):
    check_tables(tables)
    for name, table in tables.items():
        if name == "metrics":
            read(name, table, Context())
        elif name not in KINDS_OF or "kind" in table:
            assert table.keys() <= {"kind", *model_of(name, table).model_fields}


def lines_of(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[words[0] == "$" :] for words in lines if words]


def free_ports():
    """The first of `PORTS` in a row, so that the docs' nodes keep off the default ones."""
    while True:
        with suppress(OSError, OverflowError), ExitStack() as stack:
            first = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + PORTS):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            if first <= 65000:
                return first


def run_commands(text, port):
    with ExitStack() as stack:
        nodes = []
        for program, *words in lines_of(text):
            if words[-1] == "&":
                command = [sys.executable, "-um", program, *words[:-1], "--port", str(port)]
                nodes.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
                stack.callback(nodes[-1].kill)
                assert b"listens" in nodes[-1].stdout.readline()
            elif program == "followsuit":
                result = CliRunner().invoke(build_app(), words, catch_exceptions=False)
                assert result.exit_code == 0, f"{words}\n{result.output}"
            elif words[:2] != ["-m", "venv"]:
                assert program in ("make", "cc"), f"The tests cannot run {program}."
                subprocess.run([program, *words], check=True)
        assert not any(node.wait(120) for node in nodes)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    port, loopback = free_ports(), endpoints.loopback
    moved = {endpoints.FIRST_PORT + k: port + k for k in range(PORTS)}
    monkeypatch.setattr(endpoints, "loopback", lambda given: loopback(moved.get(given, given)))
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for skipped, language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if skipped:
            continue
        if title:
            Path(title).write_text(text, encoding="utf-8")
        if language == "toml" and title:
            fs.load(title).check()
        elif language == "toml":
            check_keys(tomllib.loads(text))
        elif language == "python":
            exec(compile(text, f"<a block of {page.name}>", "exec"), vars(module))
        elif language == "sh":
            run_commands(text, port)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_are_not_run_exist(page):
    text = page.read_text(encoding="utf-8")
    inline = re.findall(r"`((?:followsuit|python|pytest) [^`]*)`", BLOCK.sub("", text))
    skipped = [block for skip, _, _, block in BLOCK.findall(text) if skip]
    for program, *words in lines_of("\n".join([*(line.replace("\n", " ") for line in inline), *skipped])):
        if program == "followsuit" and words[0].isalpha() and words[0].islower():
            options = {name for option in COMMANDS[words[0]].params for name in option.opts}
            assert {word for word in words if word.startswith("--")} <= {"--help", *options}
        for script in filter(re.compile(r"(benchmarks|tests)/[a-z_/]+\.py").fullmatch, words):
            assert (ROOT / script).exists()


def test_every_command_is_listed_whole():
    page = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    listed = " ".join(CliRunner().invoke(build_app(), ["--help"]).stdout.split())
    for name, command in COMMANDS.items():
        assert re.search(rf"^\| `{name}[ `]", page, re.MULTILINE), name
        assert f"{name} {command.help}" in listed
