"""Runs the code blocks of the README and of each page under docs/, in order, in one empty folder a page.

- A block with `title="NAME"` after its language is saved under that name. A saved scenario must load.
- Any other `toml` block is a part of a scenario: it must parse, and its keys must exist.
- `python` blocks run, and share their names.
- In `sh` and `console` blocks, the lines that start with `followsuit` run and must exit with 0.
- A block that follows the line `<!-- not run: REASON -->` is left out.
"""

import re
import shlex
import sys
import tomllib
import types
from pathlib import Path

import matplotlib
import pytest
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.scenario.format import KINDS_OF, check_tables, model_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^(<!-- not run: .+ -->\n+)?```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


def check_keys(tables):
    check_tables(tables)
    for name, table in tables.items():
        if name not in KINDS_OF or "kind" in table:
            assert table.keys() <= {"kind", *model_of(name, table).model_fields}


def run_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.removeprefix("$ ").startswith("followsuit "):
            words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
            result = CliRunner().invoke(build_app(), words, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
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
        elif language in ("sh", "bash", "console"):
            run_commands(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
