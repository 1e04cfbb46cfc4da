"""Opening a long session in the sidebar, in Chromium: `python -m benchmarks.sidebar`."""

import shutil
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from agentkernel import Session
from benchmarks.harness import execute, timed
from tests.browser.lab import Lab, lab_server

SHORT, LONG, ROUNDS = 20, 2000, 5
SHOWS = """([selector, text]) =>
    [...document.querySelectorAll(selector)].some(each => each.textContent.includes(text))"""


def write_sessions(notebook: Path) -> None:
    """Each round gets forks of its own, so that none is open already."""
    with Session.open(notebook, warm_spare=False) as session:
        for number in range(1, LONG + 1):
            execute(session, f"x = {number}\nprint('turn', x, 'ran')")
            if number in (SHORT, LONG):
                for round in range(ROUNDS):
                    session.fork(f"{number}-{round}").close()
        session.undo()


def opening(lab: Lab, turns: int, round: int) -> tuple[float, float]:
    """Seconds until the chat shows the last turn, and then until the timeline does."""

    def wait_for(selector: str, text: str) -> None:
        lab.page.wait_for_function(SHOWS, arg=[selector, text])

    def choose(name: str, last: int) -> None:
        lab.sidebar.get_by_label("Current session").select_option(label=name)
        wait_for(".ak-sidebar .ak-output", f"turn {last} ran")

    def show_timeline() -> None:
        lab.tab("Timeline")
        wait_for(".ak-node", f"x = {turns}")

    lab.tab("Chat")
    choose("default", LONG - 1)
    lab.page.wait_for_timeout(1000)
    return timed(lambda: choose(f"{turns}-{round}", turns)), timed(show_timeline)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        lab_server(Path(folder, "root")) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        lab = Lab(browser.new_page(viewport={"width": 1400, "height": 900}), server, None)
        lab.write_notebook("")
        write_sessions(server.root / lab.notebook)
        lab.load()
        lab.command("docmanager:open", path=lab.notebook)
        lab.command("agentkernel:show")
        samples = [(opening(lab, LONG, n), opening(lab, SHORT, n)) for n in range(ROUNDS)]
    print(f"\n| Opening | {LONG:,} turns | {SHORT} turns | Ratio |\n|{' --- |' * 4}")
    for view, what in enumerate(("The chat", "The timeline")):
        long, short = (median(each[side][view] for each in samples) for side in (0, 1))
        print(f"| {what} | {long * 1e3:,.0f} ms | {short * 1e3:,.0f} ms | {long / short:.2g} |")


if __name__ == "__main__":
    main()
