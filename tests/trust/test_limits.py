"""Past each limit the refusal names it, within a cap on memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from small import TEXT

resource = pytest.importorskip("resource")

MEMORY, SECONDS = 1536 * 2**20, 60
"""For all the cases together. Taking any of the large ones at its word would need far more."""
DRIVER = """
import json, sys
from typer.testing import CliRunner
from followsuit.cli.app import build_app
app, runner = build_app(), CliRunner()
results = [runner.invoke(app, arguments) for arguments in json.load(sys.stdin)]
json.dump([[result.exit_code, result.output + repr(result.exception)] for result in results], sys.stdout)
"""


def chain(joints, kind="revolute"):
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'
    links = "".join(f'<link name="{k}">{mass}</link>' for k in range(joints + 1))
    joint = '<joint name="j{0}" type="{2}"><parent link="{0}"/><child link="{1}"/></joint>'
    return f"<robot>{links}{''.join(joint.format(k, k + 1, kind) for k in range(joints))}</robot>"


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
FILES = {
    "small.toml": TEXT,
    "deep.toml": "a = " + "[" * 100_000,
    "nested.toml": "[graph]\nedges = " + "[" * 50 + "]" * 50,
    "laughs.urdf": f'<!DOCTYPE robot [<!ENTITY e0 "ha">{LAUGHS}]><robot name="&e12;"/>',
    "long.urdf": "<robot>" + " " * 20_000_000 + "</robot>",
    "links.urdf": chain(2_000, "fixed"),
    "joints.urdf": chain(65),
    "25.urdf": chain(25),
    "wide.csv": "0,1\n" * 100_000 + "1," * 100_000,
    "log.csv": "".join(f"{k / 100}{',1' * 50}\n" for k in range(500)),
}
ONE = 'plant={kind="linear",A=0,B=1} leader.state=[1] agents= controller.kind=lqr'
BIG = f'graph={{kind="ring",agents=1000000}} {ONE}'
CASES = {
    "at most 1,000,000": 'check graph={kind="ring",agents=1000001}',
    "agents are 1 to 1,000,000": "check graph.edges=[[0,1e15]]",
    "at most 10,000,000.": 'check graph={kind="random",agents=1000000,neighbours=11}',
    "at most 100.": "check graph.phases=[" + "{duration=1,edges=[[0,1]]}," * 101 + "]",
    "at most 200": "check plant.states=[" + '"x",' * 201 + "]",
    "limit is 20,000,000": f"check {BIG} plant.A={[[0] * 21] * 21} plant.B={[1] * 21}".replace(", ", ","),
    "over 100 kinds": f'check {ONE} graph={{kind="ring",agents=102}} agents.overrides=['
    + "".join(f"{{agents=[{k}],cost.R={k + 1}}}," for k in range(1, 103))
    + "]",
    "at most 64": "check links.outages=[" + "{start=1}," * 65 + "]",
    "at most 20,000": "check plant.dynamics[0]=" + "q+" * 10_000 + "q",
    "nests over 100": "check plant.dynamics[0]=" + "(" * 9_000 + "q" + ")" * 9_000,
    "nests too deep": "check deep.toml",
    "nests over 16": "check nested.toml",
    "over 256 MiB": "check graph.file=huge.csv",
    "limit is 50,000,000": "check graph.file=wide.csv",
    "XML entity": 'check plant={kind="urdf",file="laughs.urdf"}',
    "20,000,000 characters": 'check plant={kind="urdf",file="long.urdf"}',
    "2,000 links": 'check plant={kind="urdf",file="links.urdf"}',
    "64": 'check plant={kind="urdf",file="joints.urdf"}',
    "24": 'identify log.csv plant={kind="urdf",file="25.urdf"} agents= controller= leader.trajectory=['
    + "0," * 25
    + "]",
    "ticks, and the limit is 1e+10": "run simulation.sample_time=1e-12",
    "numbers, and the limit is 5e+08": "run simulation.record_time=1e-9",
    "under way at once": "run links.delay=1e5 simulation.duration=1e5",
    "at most 4,000": f'learn graph={{kind="ring",agents=4001}} {ONE} controller.kind=fadp',
    "10,000,000": "sweep --runs 10000001",
    "from 1 to 100": "compare" + "".join(f" {k}:lqr" for k in range(101)),
}


def arguments(case):
    """A command, then its arguments. The scenario is the small one, and each KEY=VALUE is a --set."""
    command, *words = case.split()
    source = [] if case.endswith(".toml") else ["small.toml"]
    return [command, *source, *(f"--set={word}" if "=" in word else word for word in words)]


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with (folder / "huge.csv").open("wb") as sparse:
        sparse.truncate(2**28 + 1)
    done = subprocess.run(
        [sys.executable, "-c", DRIVER],
        input=json.dumps([arguments(case) for case in CASES.values()]),
        cwd=folder,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # Each of its threads takes address space.
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, json.loads(done.stdout), strict=True))


def test_past_each_limit_the_refusal_names_it(outcomes):
    assert {
        limit: outcome for limit, outcome in outcomes.items() if outcome[0] != 2 or limit not in outcome[1]
    } == {}


def test_the_manual_states_each_limit():
    from followsuit import limits

    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    stated["FILE_BYTES"] >>= 20
    assert [name for name, value in stated.items() if f" {value:,} " not in page.replace(", ", " ")] == []
