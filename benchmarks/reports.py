"""How long a report takes to write, how large it is, and how soon it answers in Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

from cases import best_time, row
from playwright.sync_api import sync_playwright

import followsuit as fs

RUNS = {
    "`platoon`": ("platoon", {}),
    "`published-arms`": ("published-arms", {}),
    "`seven-joint-arms`": ("seven-joint-arms", {}),
    "1,000 two-link arms": (
        "published-arms",
        {"graph.agents": 1000, "agents.initial": None, "simulation.duration": 5},
    ),
}
ZOOM = """async () => {
    const start = performance.now();
    zoomTo([0, 0.5]);
    while (charts[0].stale) await new Promise(requestAnimationFrame);
    await charts[0].view.ready;
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def in_browser(browser, path):
    """Milliseconds until the first chart is drawn, and until it has followed a zoom."""
    page, start = browser.new_page(), time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".chart[data-drawn]")
    first = 1000 * (time.perf_counter() - start)
    page.wait_for_function("!working", polling=200, timeout=120_000)
    zoom = page.evaluate(ZOOM)
    page.close()
    return first, zoom


def main():
    row("Run", "Writing (ms)", "Size (MB)", "First chart (ms)", "Zoom (ms)")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (scenario, changes) in RUNS.items():
            result, path = fs.simulate(fs.load(scenario, changes)), Path(folder) / "report.html"
            writing = best_time(lambda result=result, path=path: fs.write_report(result, path))
            waits = (f"{wait:.0f}" for wait in in_browser(browser, path))
            row(name, f"{1000 * writing:.0f}", f"{path.stat().st_size / 1e6:.1f}", *waits)


if __name__ == "__main__":
    main()
