"""Every step can be accepted, corrected or redone."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driver import VIEWS, es_index, es_knots, frame_keys
from tests.browser.pixels import fill_with_noise


@pytest.fixture(scope="module")
def proposed(arrive):
    return arrive(shuffled=True, decoys=True)


@pytest.fixture
def case(proposed, desk):
    """The module's one case, open and back at its proposal."""
    held = desk.api.case(proposed[0]["id"])
    if held["draft"]:
        desk.api.call("DELETE", f"/api/cases/{held['id']}/draft?base_revision={held['revision']}")
    desk.open(held)
    return desk.case


def changed_frames(before, after):
    outlines = [(before["outlines"][key], after["outlines"][key]) for key in frame_keys(before)]
    return [index for index, (old, new) in enumerate(outlines) if old != new]


def test_a_correction_stays_on_its_frame_or_is_carried_and_survives_a_reload(desk, case):
    proposal = desk.tracing("4ch")
    desk.button("Carry to neighbours").click()
    desk.go_to_frame("4ch", 2)
    desk.nudge("4ch")
    alone, handles = desk.tracing("4ch"), desk.handles("4ch")
    assert changed_frames(proposal, alone) == [2]

    desk.press("c", "ArrowRight", over="4ch")
    desk.expect_frame("4ch", 3)
    desk.nudge("4ch")
    carried = changed_frames(alone, desk.tracing("4ch"))
    assert {1, 3, 4} <= set(carried)
    assert not {2, 15} & set(carried)

    desk.page.reload()
    desk.wait_for_outlines()
    desk.go_to_frame("4ch", 2)
    assert desk.handles("4ch") == pytest.approx(handles, abs=0.1)
    expect(desk.page.locator(".status")).to_contain_text("Draft saved")


def test_figures_follow_a_drag_and_edits_can_be_undone(desk, case):
    proposal, area = case["review"]["delineation"], desk.figure("2ch.area_cm2")
    first = area.inner_text()
    handles = desk.handles("2ch")
    desk.page.mouse.move(*handles[4])
    desk.page.mouse.down()
    desk.page.mouse.move(*(handles[4] + 0.4 * (handles[4] - handles.mean(axis=0))), steps=3)
    expect(area).not_to_have_text(first)
    assert desk.case["revision"] == case["revision"], "saved before the mouse was released"
    with desk.saving():
        desk.page.mouse.up()
    dragged = area.inner_text()
    assert float(dragged) > float(first)

    with desk.saving():
        desk.press("Control+z")
    assert desk.case["review"]["delineation"] == proposal
    expect(area).to_have_text(first)
    with desk.saving():
        desk.press("Control+Shift+z")
    expect(area).to_have_text(dragged)

    desk.enter("Weight", "90")
    with desk.saving():
        desk.button("Back to proposal").click()
    restored = desk.case["review"]["delineation"]
    assert restored["tracings"] == proposal["tracings"]
    assert restored["body"]["weight_kg"] == 90


def test_points_are_added_and_removed_and_a_twisted_outline_has_no_volume(desk, case):
    knots = es_knots(desk.tracing("4ch"))
    to_window = desk.to_window("4ch", knots)
    curve = np.array(case["review"]["curves"]["4ch"][desk.tracing("4ch")["end_systole"]])
    between = curve[np.linalg.norm(curve - knots[2:4].mean(axis=0), axis=1).argmin()]
    desk.drag(to_window(between), to_window(between + 1.5))
    added = np.insert(knots, 3, between + 1.5, axis=0)
    assert es_knots(desk.tracing("4ch")) == pytest.approx(added, abs=0.25)
    with desk.saving():
        desk.page.mouse.dblclick(*desk.handles("4ch")[3])
    assert es_knots(desk.tracing("4ch")) == pytest.approx(knots)

    handles = desk.handles("4ch")
    desk.drag(handles[2], handles[-3] + 0.4 * (handles[-3] - handles[2]))
    expect(desk.page.locator(".warnings")).to_contain_text("crosses itself")
    expect(desk.figure("lav_max_ml")).to_have_text("–")
    desk.press("a")
    expect(desk.button("Sign")).to_be_disabled()

    desk.page.get_by_label("Height").fill("5'9")
    desk.press("Enter")
    expect(desk.page.get_by_role("alert").last).to_contain_text("must be a plain number")
    height = case["study"]["body"]["height_cm"]
    expect(desk.page.get_by_label("Height")).to_have_value(f"{height:g}")


def test_an_edit_that_was_not_saved_does_not_stay_on_screen(desk, case):
    handles, volume = desk.handles("4ch"), desk.figure("lav_max_ml").inner_text()
    desk.page.mouse.move(*handles[5])
    desk.page.mouse.down()
    desk.page.mouse.move(*(handles[5] + 40), steps=3)
    expect(desk.figure("lav_max_ml")).not_to_have_text(volume)
    desk.page.context.set_offline(True)
    try:
        desk.page.mouse.up()
        expect(desk.page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    finally:
        desk.page.context.set_offline(False)
    expect(desk.figure("lav_max_ml")).to_have_text(volume)
    assert desk.handles("4ch") == pytest.approx(handles, abs=0.1)


def test_end_systole_is_set_for_both_views_or_for_one(desk, case):
    def end_systoles():
        return [es_index(desk.tracing(view)) for view in VIEWS]

    desk.page.locator(".chart circle:not(.now)").nth(17).click()
    for view in VIEWS:
        desk.expect_frame(view, 17)
    with desk.saving():
        desk.press("e")
    assert end_systoles() == [17, 17]
    volume = case["review"]["measurement"]["function"]["curve"][17]["volume_ml"]
    expect(desk.figure("lav_max_ml")).to_have_text(f"{volume:.1f}")

    desk.press(over="2ch")
    desk.page.mouse.wheel(0, -100)
    desk.expect_frame("2ch", 16)
    with desk.saving():
        desk.pane("2ch").get_by_role("button", name="ES here").click()
    assert end_systoles() == [16, 17]
    desk.expect_frame("4ch", 17)


def test_a_series_is_swapped_and_an_outline_drawn_anew(desk, case, proposed):
    sample, proposal = proposed[1], desk.tracing("2ch")
    [other] = [c for c in case["cines"] if c["series_instance_uid"] == sample.series_uids["3ch"]]
    with desk.saving():
        desk.page.get_by_label("Two-chamber series").select_option(other["key"])
    assert desk.tracing("2ch")["cine"] == other
    expect(desk.pane("2ch").locator(".frame")).to_contain_text(f"/{len(other['frames'])}")
    with desk.saving():
        desk.button("Undo").click()
    desk.expect_frame("2ch", es_index(proposal))
    desk.wait_for_outlines()

    to_window = desk.to_window("2ch", es_knots(proposal))
    truth = sample.cines["2ch"].outlines[proposal["end_systole"]][::2]
    desk.draw("2ch", to_window(truth))
    assert es_knots(desk.tracing("2ch")) == pytest.approx(truth, abs=0.25)


def test_a_study_that_the_model_cannot_measure_is_done_by_hand(desk, arrive):
    case, sample = arrive(alter=fill_with_noise, state="failed", frames=15)
    desk.page.goto("/#failed")
    row = desk.page.get_by_role("row").filter(has_text=sample.patient_id)
    expect(row).to_contain_text(case["reason"])
    row.click()
    expect(desk.page.locator("aside")).to_contain_text(case["reason"])

    for view in VIEWS:
        expect(desk.button("Sign")).to_be_disabled()
        truth, uid = sample.cines[view], sample.series_uids[view]
        [cine] = [each for each in case["cines"] if each["series_instance_uid"] == uid]
        with desk.saving():
            desk.pane(view).get_by_role("combobox").select_option(cine["key"])
        desk.go_to_frame(view, truth.es_frame)
        with desk.saving():
            desk.press("Shift+E", over=view)
        desk.draw_on_whole_image(view, cine, truth.outlines[truth.frame_keys[truth.es_frame]])

    desk.sign()
    assert desk.case["lav_max_ml"] == pytest.approx(sample.biplane_lav_max_ml, rel=0.03)
