"""Starts, instructs and ends the processes of a live run."""

import json
import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from followsuit.deploy.endpoints import loopback


def free_endpoints(count: int) -> list[str]:
    """On ports that are free for both TCP and UDP."""
    found: list[str] = []
    with ExitStack() as stack:
        while len(found) < count:
            address = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()
            with socket.socket(type=socket.SOCK_DGRAM) as datagrams, suppress(OSError):
                datagrams.bind(address)
                found.append(loopback(address[1]))
    return found


class Process:
    """One `followsuit node`. Its reports go into `reports`, and then None once it has ended.

    It has a session of its own, so that Ctrl-C reaches only the process that has to write the result.
    """

    def __init__(
        self, node: int, arguments: Sequence[str], reports: "queue.Queue[tuple[Process, dict | None]]"
    ) -> None:
        self.node, self.ready, self.busy = node, False, False
        self.counts: dict[str, int] = {}
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "followsuit", "node", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # The same, on Windows.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        self.pid = self._child.pid
        threading.Thread(target=self._listen, args=(reports,), daemon=True).start()

    def _listen(self, reports: "queue.Queue[tuple[Process, dict | None]]") -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                if line.startswith(b"{") and line.endswith(b"\n"):  # A kill may cut a line short.
                    reports.put((self, json.loads(line)))
        reports.put((self, None))

    def order(self, facts: dict) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError):  # Its end is on its way through the reports.
            self._child.stdin.write(json.dumps(facts).encode() + b"\n")
            self._child.stdin.flush()

    def kill(self) -> None:
        assert self._child.stdin
        self._child.kill()
        self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
