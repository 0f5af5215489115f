"""Runs the code blocks of the README and of each page under docs/, in order, in one empty folder a page.

- A block with `title="NAME"` after its language is saved under that name. A saved scenario must load.
- Any other `toml` block is a part of a scenario: it must parse, and its keys must exist.
- `python` blocks run, and share their names. Each `try` must raise what it catches. A comment `# prints TEXT`
  must match what the block prints, where `...` stands for anything.
- A line `<!-- check: EXPRESSION -->`, which readers do not see, must be true there. It tests a claim in the
  prose, and may use the blocks' names, `fs`, `approx` and `metrics(FOLDER)` for a command's result.
- In `sh` blocks, each line runs and must exit with 0. Those that end in `&` run side by side.
  The README's lines that make a virtual environment are left to `.ci/run`.
- A block that follows the line `<!-- not run: REASON -->` needs other machines. Its options must still exist,
  as must those of commands in the prose, and the scripts that these name.
"""

import ast
import io
import re
import shlex
import socket
import subprocess
import sys
import tomllib
import types
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path

import matplotlib
import pytest
import typer
from typer.testing import CliRunner

import followsuit as fs
from followsuit import examples
from followsuit.cli.app import build_app
from followsuit.deploy import endpoints
from followsuit.scenario.context import Context
from followsuit.scenario.format import KINDS_OF, check_tables, model_of, read

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^(<!-- not run: .+ -->\n+)?```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
CHECK = re.compile(r"^<!-- check: (.+) -->$", re.MULTILINE)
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


def run_python(text, names):
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and node.handlers:
            node.orelse = ast.parse("raise AssertionError('The example raised nothing.')").body
    with redirect_stdout(io.StringIO()) as output:
        exec(compile(tree, "<a block of the page>", "exec"), names)
    printed = " ".join(output.getvalue().split())
    print(printed)
    for claim in re.findall(r"# prints (.+)", text):
        pattern = ".*".join(map(re.escape, claim.split("...")))
        assert re.search(rf"(?<!\S){pattern}(?!\S)", printed), f"It does not print {claim}"


def metrics(folder):
    return fs.load_result(Path(folder) / "result.npz").metrics


@pytest.mark.parametrize(
    "text", ["try:\n    1 / 1\nexcept ZeroDivisionError:\n    pass", "print(10.52)  # prints 0.5"]
)
def test_a_false_example_fails(text):
    with pytest.raises(AssertionError):
        run_python(text, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    port, loopback = free_ports(), endpoints.loopback
    moved = {endpoints.FIRST_PORT + k: port + k for k in range(PORTS)}
    monkeypatch.setattr(endpoints, "loopback", lambda given: loopback(moved.get(given, given)))
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    source = CHECK.sub(r"```check\n\1\n```", page.read_text(encoding="utf-8"))
    for skipped, language, title, text in BLOCK.findall(source):
        if skipped:
            continue
        if title:
            Path(title).write_text(text, encoding="utf-8")
        if language == "toml" and title:
            fs.load(title).check()
        elif language == "toml":
            check_keys(tomllib.loads(text))
        elif language == "python":
            run_python(text, vars(module))
        elif language == "check":
            assert eval(text, vars(module) | {"fs": fs, "approx": pytest.approx, "metrics": metrics}), text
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


def test_the_error_in_the_guide_is_the_real_one(tmp_path, monkeypatch):
    blocks = BLOCK.findall((ROOT / "docs" / "getting-started.md").read_text(encoding="utf-8"))
    texts = {title or language: text for _, language, title, text in blocks}
    monkeypatch.chdir(tmp_path)
    Path("pendulums.toml").write_text(texts["pendulums.toml"].replace("g / length", "g / lenght"))
    output = CliRunner().invoke(build_app(), ["check", "pendulums.toml"]).output
    assert output.split() == texts["text"].split()


def test_the_site_has_every_page_public_name_and_example():
    contents, reference = (
        (ROOT / "docs" / "site" / name).read_text().split() for name in ("contents.rst", "reference.rst")
    )
    assert [page.name for page in PAGES[1:] if f"/docs/{page.stem}" not in contents] == []
    assert [name for name in fs.__all__ if name not in reference] == []
    # A dataclass with no docstring is given its signature for one.
    assert [name for name in fs.__all__ if getattr(fs, name).__doc__.startswith(f"{name}(")] == []
    gallery = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert [name for name in examples.paths() if f"(pictures/{name}.png)" not in gallery] == []


def test_every_command_is_listed_whole():
    page = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    listed = " ".join(CliRunner().invoke(build_app(), ["--help"]).stdout.split())
    for name, command in COMMANDS.items():
        assert re.search(rf"^\| `{name}[ `]", page, re.MULTILINE), name
        assert f"{name} {command.help}" in listed
