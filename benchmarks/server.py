"""How fast the API answers with 50,000 cases: `python -m benchmarks.server`.

Requests pass through the whole application but no socket. Each time is also given as a multiple of
`GET /api/me` in the same run, which does nothing but check the login.
"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import insert

from atrio.reading import open_study
from atrio_app.access.users import add_user
from atrio_app.cases.record import find_case
from atrio_app.cases.values import State
from atrio_app.store.database import open_database
from atrio_app.store.tables import Case
from sample_data import write_study
from tests.server.site import PASSWORD, Site, ok, roof_raised, true_analysis

CASES = 50_000
REPEATS = 15


def fill(site: Site, case_id: str) -> None:
    with site.database.write() as session:
        model = find_case(session, case_id)
        rows = [
            {
                "id": f"{number:016x}",
                "study_instance_uid": f"1.2.826.0.1.3680043.8.498.{number:038}",
                "state": State.SIGNED if number % 50 else State.REVIEW,
                "patient_id": f"p{number}",
                "search_text": f"sample heart{number} p{number} a{number} 2025-03-14",
                "images_digest": "0" * 64,
                "study": model.study,
                "figures": model.figures,
            }
            for number in range(CASES)
        ]
        session.execute(insert(Case), rows)


def timed(request: Callable[[], object]) -> tuple[float, float]:
    """The median wall and processor times, in milliseconds."""
    wall, processor = [], []
    for _ in range(REPEATS):
        started = time.perf_counter(), time.process_time()
        request()
        wall.append(time.perf_counter() - started[0])
        processor.append(time.process_time() - started[1])
    return 1000 * statistics.median(wall), 1000 * statistics.median(processor)


def main(folder: Path) -> None:
    sample = write_study(folder / "study", decoys=False)
    state = folder / "state"
    add_user(open_database(state), "ann", PASSWORD, name="Sample Ann", practitioner_id="1")
    (state / "atrio.toml").write_text('[fhir]\npatient_identifier_system = "urn:x:mrn"')
    site = Site(state, {"ann": ""}, true_analysis(sample, open_study(sample.folder)))
    site.tokens["ann"] = site.services.logins.log_in("ann", PASSWORD, "")[0]
    site.http = site.client("ann")
    case = site.analysed()
    fill(site, case["id"])
    unsigned = [site.analysed() for _ in range(REPEATS)]
    delineation = case["review"]["delineation"]
    tracing = roof_raised(delineation)["tracings"]["4ch"]
    frame = tracing["end_systole"]
    carry = {"view": "4ch", "frame": frame, "outline": tracing["outlines"][frame]}

    requests = {
        "login check": lambda: ok(site.http.get("/api/me")),
        "worklist": lambda: site.rows(state="review"),
        "worklist, last page": lambda: site.rows(offset=CASES - 50),
        "search": lambda: site.rows(search="heart123 p123"),
        "needing attention": lambda: site.rows(attention=True),
        "open a case": lambda: site.case(case["id"]),
        "measure an edit": lambda: ok(site.measure(case, delineation)),
        "measure and carry": lambda: ok(site.measure(case, delineation, carry=carry)),
        "sign, and FHIR to a folder": lambda: site.deliver(ok(site.sign(unsigned.pop())), "fhir"),
    }
    times = {name: timed(request) for name, request in requests.items()}
    for name, (wall_ms, processor_ms) in times.items():
        ratio = processor_ms / times["login check"][1]
        print(f"{name:28}{wall_ms:7.1f} ms, {processor_ms:6.1f} ms of processor, {ratio:5.1f} x")
    site.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
