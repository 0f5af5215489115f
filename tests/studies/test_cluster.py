"""A real Dask scheduler and two worker processes, all started here, on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from small_scenarios import short_arms

import followsuit as fs
from followsuit.studies.running import workers

distributed = pytest.importorskip("distributed")
LOOPBACK = "127.0.0.1"


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    with ExitStack() as stack:

        def start(*words):
            quiet = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
            process = subprocess.Popen([sys.executable, "-m", "dask", *words, *quiet], cwd=tmp_path)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        notice = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", notice)
        joined = ["--scheduler-file", notice, "--local-directory", tmp_path]
        processes = [start("worker", *joined, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        while not (notice.exists() and notice.read_text().rstrip().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        yield json.loads(notice.read_text())["address"], processes


def test_killing_a_worker_midway_changes_nothing(cluster):
    address, (victim, survivor) = cluster
    scenario, vary = short_arms(**{"simulation.duration": 2.0}), {"mass_scale": fs.Uniform(0.5, 1.5)}
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        killed_at = []

        def kill(doing, share):
            if share > 0.2 and not killed_at:
                assert all(client.processing().values())
                victim.kill()
                killed_at.append(share)

        remote = fs.sweep(scenario, 800, vary, scheduler=client, progress=kill)
        assert killed_at[0] < 1 and victim.poll() is not None and survivor.poll() is None
        assert len(client.nthreads()) == 1
    local = fs.sweep(scenario, 800, vary)
    np.testing.assert_equal(remote.metrics, local.metrics)
    assert remote.summary() == local.summary()

    by_address = fs.sweep(scenario, 10, vary, scheduler=address)
    np.testing.assert_equal(by_address.metrics["cost"], local.metrics["cost"][:, :10])
    with pytest.raises(fs.ScenarioError, match=r"duration.*Run \d+ has"):
        fs.sweep(scenario, 100, {"simulation.duration": fs.Normal(0.1, 0.06)}, scheduler=address)


def test_a_scheduler_that_is_not_there_is_bad_input(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind((LOOPBACK, 0))
        with pytest.raises(fs.ScenarioError, match="dask scheduler"):
            fs.sweep(short_arms(), 2, scheduler=f"tcp://{LOOPBACK}:{silent.getsockname()[1]}")
