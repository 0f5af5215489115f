"""How long a node hears nothing when its wire is dead, and what a live network makes of that.

It drops packets with nftables, in a network namespace that it makes for itself. So it needs Linux,
`unshare`, `ip` and `nft`.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
import trustme

import followsuit as fs
from followsuit.deploy.transport import Transport

DROP = "table inet outage { chain wire { type filter hook input priority 0; policy drop; }; }"


@contextmanager
def nftables() -> Iterator:
    """Gives a call that kills the wire for so many seconds. One process takes both orders, to keep time."""
    with subprocess.Popen(["nft", "-i"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as nft:

        def outage(seconds: float) -> None:
            print(DROP, file=nft.stdin, flush=True)
            time.sleep(seconds)
            print("delete table inet outage", file=nft.stdin, flush=True)

        yield outage


def tls_file(folder: Path) -> Path:
    authority = trustme.CA()
    own = authority.issue_cert("127.0.0.1")
    files = {"root_ca_certificate": authority.cert_pem}
    for side in ("listen", "connect"):
        files |= {f"{side}_private_key": own.private_key_pem, f"{side}_certificate": own.cert_chain_pems[0]}
    for name, blob in files.items():
        blob.write_to_path(folder / name)
    tls = {name: str(folder / name) for name in files}
    (folder / "zenoh.json5").write_text(json.dumps({"transport": {"link": {"tls": tls}}}))
    return folder / "zenoh.json5"


def silence(protocol: str, config: Path, outage, seconds: float) -> float:
    """The longest gap between messages that are sent every millisecond."""
    first, second = (f"{protocol}/127.0.0.1:{port}" for port in (7600, 7601))
    with (
        closing(Transport(0, [], [1], fs.Endpoints([first], [], config))) as sender,
        closing(Transport(1, [0], [], fs.Endpoints([second], [first], config))) as receiver,
    ):
        wire = Thread(target=lambda: (time.sleep(1), outage(seconds), time.sleep(1 + min(seconds, 3))))
        wire.start()
        heard = []
        while wire.is_alive():
            sender.send(1.0, bytes(250))
            time.sleep(0.001)
            receiver.gather()
            heard += [time.perf_counter() for _ in iter(lambda: receiver.receive(0), None)]
    return float(np.diff([*heard, time.perf_counter()]).max())


def stops(folder: Path, outage, seconds: float) -> tuple[bool, bool]:
    """Whether any of three two-link arms stops: in the simulator, and as live processes."""
    changes = {"simulation.duration": 7.0, "simulation.sample_time": 0.002, "links.rate": 100.0}
    scenario = fs.load(Path(__file__).parents[1] / "tests" / "stored" / "carry-as-released.toml").set(changes)
    simulated = fs.simulate(scenario.set({"links.outages": [{"start": 4.0, "end": 4.0 + seconds}]}))
    command = ["live", scenario.save(folder / "carry.toml"), "--out", folder, "--no-report"]
    with subprocess.Popen([sys.executable, "-um", "followsuit", *command], stdout=subprocess.PIPE) as live:
        next(line for line in live.stdout if b"node 1 is tracking" in line)
        outage(seconds)
        live.communicate()
    results = simulated, fs.load_result(folder / "result.npz")
    return tuple(bool(result.signals["status"].max() > 1) for result in results)


def main() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This would cut off a real network. Run it with no arguments.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as name, nftables() as outage:
        config = tls_file(Path(name))
        print("Outage (s)   Silence over tcp/   over tls/")
        for seconds in (0.05, 0.27, 0.45, 2.0, 12.0):
            found = (silence(protocol, config, outage, seconds) for protocol in ("tcp", "tls"))
            print("{:10.2f} {:19.3f} {:11.3f}".format(seconds, *found), flush=True)
        print("Outage (s)   Stops in simulate   live")
        for seconds in (0.3, 0.42, 0.7):
            print(
                "{:10.2f} {!s:>19} {!s:>6}".format(seconds, *stops(Path(name), outage, seconds)), flush=True
            )


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        main()
    else:
        subprocess.run(["unshare", "-rn", sys.executable, __file__, "--inside"], check=True)
