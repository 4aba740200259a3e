"""The next most useful case, labelled for training: with its proposal, and with that hidden."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from sample_data import write_scan_study
from tests.browser.driver import VIEWS, es_index, es_knots
from tests.support.learning import patient_ids


@pytest.fixture(autouse=True)
def nothing_left(desk):
    """Skips every case so far, so that the next to arrive is the most useful. What is then said."""
    for kind in ("3d", "cine"):
        while (found := desk.api.call("POST", "/api/labelling/next", json={"kind": kind}))["id"]:
            assert desk.api.request("POST", f"/api/labelling/{found['id']}/skip").ok
    assert found["reason"]
    return found["reason"]


@pytest.fixture
def answers(desk):
    """Every answer of Atrio's API that reaches the labelling page, with its path."""
    seen = []

    def note(route):
        if "/label/" not in route.request.headers["referer"]:
            return route.continue_()
        reply = route.fetch()
        seen.append((route.request.url.removeprefix(desk.site.url), reply.text()))
        return route.fulfill(response=reply)

    desk.page.route("**/api/**", note)
    yield seen
    desk.page.unroute_all(behavior="ignoreErrors")


def sheet(desk, case):
    return desk.api.call("GET", f"/api/labelling/{case['id']}")


def choose(desk, *options):
    desk.button("Next most useful case…").click()
    for option in options:
        desk.page.get_by_role("radio", name=re.compile(f"^{option}", re.I)).check()
    with desk.page.expect_request("**/labelling/next") as asked:
        desk.button("Open for labelling").click()
    return asked.value.post_data_json


def submit(desk):
    if desk.page.locator("[name=warnings]:not(:checked)").count():
        desk.press("a")
    expect(desk.page.get_by_role("button", name="Submit label")).to_be_enabled()
    desk.press("l")
    expect(desk.page.get_by_text("Label submitted")).to_be_visible()


def assert_nothing_of_the_proposal(answers, case, *telling):
    assert not [path for path, _ in answers if path.startswith("/api/cases/")]
    assert any(path.startswith(f"/api/labelling/{case['id']}") for path, _ in answers)
    for value in (case["proposal"]["model_version"], *telling):
        text = json.dumps(value, separators=(",", ":"))
        assert text in json.dumps(case, separators=(",", ":"))
        assert not [path for path, body in answers if text in body]


def test_labels_are_corrected_and_submitted_and_nothing_is_sent(
    desk, site, arrive, medplum, nothing_left
):
    patients = patient_ids(site.state, held_out=False, number=2, prefix="TEACH")
    cases = {c["id"]: c for c, _ in (arrive(patient_id=each, frames=12) for each in patients)}
    offer = desk.api.call("GET", "/api/labelling/strategies")
    strategy = next(name for name in offer["strategies"] if name != offer["default"])
    desk.page.goto("/")
    assert choose(desk, strategy) == {"kind": "cine", "strategy": strategy}
    desk.wait_for_outlines()
    case = cases.pop(desk.case_id)
    expect(desk.page.locator(".labelling")).to_contain_text("Nothing here is signed")
    expect(desk.page.locator(".model")).to_contain_text(case["proposal"]["model_version"])
    expect(desk.page.get_by_role("button", name="Sign")).to_have_count(0)

    knots = es_knots(case["review"]["delineation"]["tracings"]["4ch"])
    to_window, wanted = desk.to_window("4ch", knots), knots.copy()
    wanted[4] += (-2.3, 1.6)
    desk.drag(to_window(knots[4]), to_window(wanted[4]))
    desk.page.reload()  # as after a crash
    desk.wait_for_outlines()
    expect(desk.page.locator(".status")).to_contain_text("the draft that you left")
    desk.page.evaluate(
        "now = performance.now.bind(performance), performance.now = () => now() + 3600e3"
    )  # an hour's lunch
    desk.press("s")
    expect(desk.page.get_by_role("alert")).to_contain_text("Nothing is signed here")
    with desk.page.expect_request("**/labelling/next") as asked:
        submit(desk)
    assert asked.value.post_data_json == {"kind": "cine", "strategy": strategy}

    [other] = cases.values()
    expect(desk.page.locator(".patient")).to_contain_text(other["study"]["patient"]["id"])
    labelled = sheet(desk, case)
    tracing = labelled["review"]["delineation"]["tracings"]["4ch"]
    assert es_knots(tracing) == pytest.approx(wanted, abs=0.25)
    assert labelled["label"]["origin"] == "corrected"
    assert 30 <= labelled["label"]["duration_s"] < 600
    assert desk.api.case(case["id"]) == case
    [patient] = medplum.search("Patient", identifier=case["study"]["patient"]["id"])
    assert not medplum.observations(f"Patient/{patient['id']}")

    desk.wait_for_outlines()
    desk.nudge("2ch")
    desk.press("n")
    expect(desk.page.get_by_role("dialog")).to_contain_text("is not kept")
    desk.press("Enter")
    expect(desk.page.locator(".waiting")).to_contain_text(nothing_left)
    expect(desk.page.locator(".patient")).to_be_empty()
    assert sheet(desk, other)["label"] is None

    desk.open(case)
    choose(desk)
    expect(desk.page.get_by_role("dialog").get_by_role("alert")).to_have_text(nothing_left)
    instead = desk.page.get_by_role("link", name="Label this case instead")
    expect(instead).to_have_attribute("href", f"/label/{case['id']}")


def test_a_hold_out_cine_is_drawn_with_its_proposal_hidden(desk, site, arrive, answers):
    [patient_id] = patient_ids(site.state, held_out=True, number=1, prefix="UNAIDED")
    case, sample = arrive(patient_id=patient_id, frames=12)
    desk.page.goto("/")
    choose(desk)
    expect(desk.page.locator(".status")).to_contain_text("Models are compared on this patient")
    for view in VIEWS:
        desk.expect_frame(view, 0)
    expect(desk.page.locator(".wall, .phase, .strip .es, .model, .chart circle")).to_have_count(0)
    expect(desk.page.get_by_role("link", name="All series")).to_have_count(0)
    assert set(desk.page.locator("[data-figure]").all_inner_texts()) == {"–"}

    cines = {v: t["cine"] for v, t in case["review"]["delineation"]["tracings"].items()}
    for cine in (cines["4ch"], cines["2ch"]):  # the model must not trace a series chosen anew
        with desk.saving():
            desk.page.get_by_label("Two-chamber series").select_option(cine["key"])
        expect(desk.page.locator(".wall")).to_have_count(0)
    frame = sample.cines["4ch"].es_frame
    desk.go_to_frame("4ch", frame)
    for view in VIEWS:
        desk.expect_frame(view, frame)
        truth = sample.cines[view]
        desk.draw_on_whole_image(view, cines[view], truth.outlines[truth.frame_keys[frame]])
    submit(desk)

    labelled = sheet(desk, case)
    assert labelled["label"]["origin"] == "hidden"
    volume = labelled["review"]["measurement"]["lav_max_ml"]
    assert volume == pytest.approx(sample.biplane_lav_max_ml, rel=0.03)
    for tracing in labelled["review"]["delineation"]["tracings"].values():
        assert (es_index(tracing), len(tracing["outlines"])) == (frame, 1)
    proposed = case["proposal"]["delineation"]["tracings"].values()
    points = [es_knots(tracing)[0].tolist() for tracing in proposed]
    assert_nothing_of_the_proposal(answers, case, case["lav_max_ml"], *points)


def test_a_hold_out_stack_is_painted_with_its_proposal_hidden(desk, site, tmp_path, answers):
    [patient_id] = patient_ids(site.state, held_out=True, number=1, prefix="STACK")
    sample = write_scan_study(tmp_path, "stack", patient_id=patient_id, frames=10, pixel_mm=3)
    site.orthanc.store(sample.folder)
    case = site.login("second").wait_for_case(patient_id, task="stack")
    desk.page.goto("/")
    assert choose(desk, "3D")["kind"] == "3d"
    expect(desk.page.locator(".prompt")).to_contain_text("Find end-systole")
    expect(desk.page.locator(".phase, .strip :is(.es, .painted), .chart circle")).to_have_count(0)
    expect(desk.figure("volume_ml")).to_have_text("–")

    box = desk.page.locator(".stage").bounding_box()
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    desk.press("ArrowRight", "ArrowRight", "b", "+", "+", "+")
    expect(desk.page.locator(".corners .frame")).to_contain_text("Phase 3/")
    desk.drag(middle - 20, middle + 20)
    on_screen = desk.figure("volume_ml").inner_text()
    submit(desk)

    labelled = sheet(desk, case)
    assert labelled["label"]["origin"] == "hidden"
    assert labelled["review"]["delineation"]["phase"] == 2
    assert f"{labelled['review']['measurement']['volume_ml']:.1f}" == on_screen
    largest = max(case["proposal"]["delineation"]["masks"].values(), key=len)
    assert_nothing_of_the_proposal(answers, case, case["volume_ml"], largest)
