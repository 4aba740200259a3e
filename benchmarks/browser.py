"""How long a reviewer waits in the browser: `python -m benchmarks.browser`.

Chromium runs without WebGL, beside the whole stack. The page's own clock times each wait, from the
navigation, key or mouse event to the change on screen.
"""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import median

import click
from playwright.sync_api import Browser

from atrio_app.viewer import ohif
from sample_data import write_study
from tests.browser.driver import NO_WEBGL, Desk, chromium
from tests.support.site import Site, running_site

FIRST_OPEN, OPEN = "First case, empty browser cache", "Open a case until outlines show"
NEXT, EDIT = "Sign until the next case's outlines", "Mouse move until new figures"
PROPOSAL = "Stable study to proposal"
TARGETS_MS = {PROPOSAL: 2000, FIRST_OPEN: 3000, OPEN: 3000, NEXT: 1000, EDIT: 100}
DRAG_STEPS = 15

STOPWATCH = """
    const times = (window.times = { outlines: [], figures: [] });
    let [start, outlined, area] = [0, false, undefined];
    for (const type of ["keydown", "pointermove"]) {
        addEventListener(type, (event) => (start = event.timeStamp), true);
    }
    new MutationObserver(() => {
        const both = document.querySelectorAll(".overlay .wall").length === 2;
        const now = document.querySelector("[data-figure='2ch.area_cm2']")?.textContent;
        if (both && !outlined) times.outlines.push(performance.now() - start);
        if (both && outlined && now !== area) times.figures.push(performance.now() - start);
        [outlined, area] = [both, now];
    }).observe(document, { childList: true, subtree: true });
"""


def waits_ms(browser: Browser, site: Site, case_ids: list[str]) -> Iterator[tuple[str, float]]:
    desk = Desk(browser, site).log_in()
    page = desk.page
    page.add_init_script(STOPWATCH)

    def latest(kind: str, count: int) -> float:
        page.wait_for_function(f"() => times.{kind}.length >= {count}", polling=50)
        return float(page.evaluate(f"times.{kind}.at(-1)"))

    for visit, case_id in enumerate([*case_ids, case_ids[0]]):
        page.goto(f"/review/{case_id}")
        yield OPEN if visit else FIRST_OPEN, latest("outlines", 1)
        page.wait_for_load_state("networkidle")

    handles = desk.handles("2ch")
    outwards = (handles[5] - handles.mean(axis=0)) / 25
    page.mouse.move(*handles[5])
    page.mouse.down()
    for step in range(1, DRAG_STEPS + 1):
        page.mouse.move(*(handles[5] + outwards * (3 if step % 2 else 8)))
        yield EDIT, latest("figures", step)
    with desk.saving():
        page.mouse.up()

    for shown in range(2, len(case_ids) + 1):
        page.wait_for_timeout(2000)  # one look
        desk.ready_to_sign()
        desk.press("s")
        yield NEXT, latest("outlines", shown)
    desk.sign()
    page.context.close()


@click.command()
@click.option("--cases", default=4, type=click.IntRange(2), help="Studies of each size.")
@click.option("--filler", default=58, type=click.IntRange(1), help="Series added to a large study.")
def main(cases: int, filler: int) -> None:
    """Print a table of median waits, each beside its target."""
    ohif.install()
    click.echo("| Wait | Study | Median, ms | n | Share of target |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_site(Path(scratch) / "state") as site,
        chromium() as launch,
    ):
        api = site.login()
        for filler_series in (0, filler):
            case_ids, waits = [], []
            for number in range(cases):
                name = f"BENCH-{filler_series}-{number}"
                folder = Path(scratch) / name
                write_study(folder, patient_id=name, filler_series=filler_series)
                site.orthanc.store(folder)
                case = api.case(api.wait_for_case(name)["id"])
                case_ids.append(case["id"])
                announced, proposed = map(
                    datetime.fromisoformat, (case["received_at"], case["history"][0]["at"])
                )
                waits.append((PROPOSAL, 1000 * (proposed - announced).total_seconds()))
            size = f"{len(list(folder.rglob('*.dcm'))):,} instances"
            with launch(NO_WEBGL) as browser:
                waits += waits_ms(browser, site, case_ids)
            for wait, target_ms in TARGETS_MS.items():
                times = [ms for name, ms in waits if name == wait]
                share = f"{median(times) / target_ms:.2f} of {target_ms} ms"
                click.echo(f"| {wait} | {size} | {median(times):.0f} | {len(times)} | {share} |")


if __name__ == "__main__":
    main()
