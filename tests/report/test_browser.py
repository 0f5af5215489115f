"""The pages in a real browser."""

import shutil

import pytest
from small_scenarios import decay, short_arms

import followsuit as fs
from followsuit.report.html import write_report
from followsuit.report.page import write_page
from followsuit.studies.comparisons.report import sections

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
NAME = "</script><script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a file. The page may raise no error, and may ask for nothing else."""
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not faults and len([url for url in requests if not url.startswith("data:")]) == 1


def test_the_arms_play_and_scrub(visit, tmp_path):
    page = visit(write_report(fs.simulate(short_arms()), tmp_path / "report.html"))

    def picture():
        return page.evaluate("document.querySelector('canvas').toDataURL()")

    first = picture()
    page.get_by_role("slider").press("End")
    assert float(page.locator("output").inner_text().split()[2]) == 0.5 and picture() != first
    page.get_by_role("slider").press("Home")
    assert picture() == first
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('input').value > 0")
    assert picture() != first


def test_names_stay_text_in_a_run(visit, tmp_path):
    plant = {"kind": "linear", "A": [[0]], "B": [[1]], "states": [NAME], "inputs": [r"$\oops$"]}
    page = visit(write_report(fs.simulate(decay(NAME).replace(plant=plant)), tmp_path / "report.html"))
    assert page.title() == f"{NAME} · followsuit" and page.locator("h1").inner_text() == NAME
    assert r"$\oops$" in page.locator("svg text").all_text_contents()


def test_names_stay_text_in_a_comparison(visit, tmp_path):
    comparison = fs.compare(decay(), {NAME: "none", "=1+1": "lqr"}, runs=3)
    page = visit(write_page(tmp_path / "report.html", "both", sections(comparison)))
    assert page.locator("tbody td:first-child").all_inner_texts() == [NAME, "=1+1"]
    assert page.title() == "both · followsuit"
