"""Signing, and what can happen to a case afterwards."""

from datetime import date

from playwright.sync_api import expect
from pydicom import dcmread
from pydicom.uid import generate_uid

from tests.browser.driver import es_index
from tests.support.waiting import eventually


def observations(medplum, sample):
    [patient] = medplum.search("Patient", identifier=sample.patient_id)
    return medplum.observations(f"Patient/{patient['id']}")


def test_one_key_signs_one_case_and_opens_the_next_without_a_reload(desk, arrive):
    waiting, _ = arrive(lav_max_ml=70, frames=15)
    case, _ = arrive(lav_max_ml=95, frames=15)
    desk.open(case)
    desk.page.evaluate("window.samePage = true")
    desk.ready_to_sign()
    desk.page.keyboard.down("s")
    desk.page.wait_for_url(f"**/review/{waiting['id']}")
    desk.wait_for_outlines()
    desk.ready_to_sign()
    desk.page.keyboard.down("s")  # still held down
    desk.page.keyboard.up("s")

    expect(desk.page.locator(".patient")).to_contain_text(waiting["study"]["patient"]["id"])
    expect(desk.figure("lav_max_ml")).to_have_text(f"{waiting['lav_max_ml']:.1f}")
    assert desk.page.evaluate("window.samePage")
    signed = desk.api.case(case["id"])
    assert [entry["kind"] for entry in signed["history"]] == ["proposed", "signed"]
    assert signed["signature"]["reviewer"]["name"] == "Sample Reviewer"

    desk.press("x")
    desk.give_reason("Too much <b>motion</b>")
    desk.expect_state("Rejected")
    expect(desk.page.locator(".status")).to_contain_text("Too much <b>motion</b>")
    assert [entry["kind"] for entry in desk.case["history"]] == ["proposed", "rejected"]


def test_signing_waits_for_warnings_and_for_a_look_at_end_systole(desk, arrive):
    case, _ = arrive(body_size=False, frames=15)
    desk.open(case)
    expect(desk.figure("lavi_max_ml_m2")).to_have_text("–")
    expect(desk.page.locator(".warnings p")).to_have_text(
        [warning["message"] for warning in case["review"]["warnings"]]
    )
    expect(desk.page.locator(".hint")).to_contain_text("acknowledge the warnings")
    desk.press("s")
    desk.ready_to_sign()

    desk.nudge("4ch")
    with desk.saving():
        desk.press("Control+z")
    desk.go_to_frame("4ch", es_index(desk.tracing("4ch")) + 2)
    with desk.saving():
        desk.press("Control+Shift+z")  # changes end-systole's outline out of sight
    expect(desk.page.locator(".hint")).to_contain_text("look at end-systole")
    desk.press("s", "Home")
    desk.ready_to_sign()
    assert desk.case["state"] == "review"
    desk.sign()


def test_a_stale_tab_gets_a_conflict_and_overwrites_nothing(desk, arrive, site):
    case, _ = arrive(frames=15)
    desk.open(case)
    theirs = site.login("second").sign(case["id"], weight_kg=99)
    desk.ready_to_sign()
    desk.press("s")
    desk.button("Load the latest version").click()
    desk.expect_state("Signed")
    expect(desk.page.locator(".status")).to_contain_text("Second Reviewer")
    expect(desk.page.get_by_label("Weight")).to_have_value("99")
    assert desk.case["revision"] == theirs["revision"]


def test_a_result_is_signed_amended_with_its_function_and_withdrawn(desk, arrive, medplum):
    case, sample = arrive()
    desk.open(case)
    desk.press("f")  # not every frame has been seen, so this does nothing
    desk.sign()
    expect(desk.page.locator("[data-destination=fhir]")).to_contain_text("Received")
    first = observations(medplum, sample)
    assert not desk.case["signature"]["function_confirmed"]
    expect(desk.page.locator("[data-grip]")).to_have_count(0)

    signed_volume = desk.figure("lav_max_ml").inner_text()
    desk.button("Amend").click()
    desk.enter("Weight", "101")
    desk.button("Discard amendment").click()
    desk.expect_state("Signed")
    expect(desk.page.get_by_label("Weight")).to_have_value(f"{sample.weight_kg:g}")

    desk.button("Amend").click()
    desk.nudge("2ch", by=(-20, -20))
    expect(desk.page.locator(".status")).to_contain_text(f"{signed_volume} mL")
    desk.press("Space")
    desk.page.get_by_label("I checked every frame").check()
    desk.ready_to_sign()
    desk.press("s")
    desk.give_reason("The roof was cut short")
    expect(desk.page.locator("[data-destination=fhir]")).to_have_text("EHR version 2Received")
    amended = observations(medplum, sample)
    assert amended["lavi-max"]["id"] == first["lavi-max"]["id"]
    assert amended["lavi-max"]["status"] == "amended"
    assert set(amended) > set(first)
    assert amended["lav-min"]["valueQuantity"]["value"] == float(
        desk.figure("lav_min_ml").inner_text()
    )

    desk.button("Withdraw").click()
    desk.give_reason("Wrong patient")
    desk.expect_state("Withdrawn")
    expect(desk.page.locator("[data-destination=fhir]")).to_have_text("EHR version 3Received")
    statuses = {each["status"] for each in observations(medplum, sample).values()}
    assert statuses == {"entered-in-error"}
    desk.page.get_by_text("History").click()
    expect(desk.page.locator(".history li").first).to_contain_text("withdrawn by Sample Reviewer")
    expect(desk.page.locator(".history")).to_contain_text("The roof was cut short")


def test_a_held_delivery_and_a_changed_study_are_shown_and_resolved(desk, arrive, site, medplum):
    case, sample = arrive(in_ehr=False, frames=15)
    desk.api.sign(case["id"])
    [held] = [d for d in desk.api.settled_deliveries(case["id"]) if d["state"] == "held"]
    late = dcmread(next((sample.folder / "2ch").iterdir()))
    late.SeriesInstanceUID, late.SOPInstanceUID = generate_uid(), generate_uid()
    site.orthanc.store([late])
    [flag] = eventually(lambda: desk.api.case(case["id"])["flags"], "the flag")

    desk.page.goto("/")
    desk.page.get_by_role("button", name="Needs attention").click()
    row = desk.page.get_by_role("row").filter(has_text=sample.patient_id)
    expect(row).to_contain_text("Held")
    expect(row).to_contain_text(flag["message"])
    row.click()

    delivery = desk.page.locator("[data-destination=fhir]")
    expect(delivery).to_contain_text(held["reason"])
    medplum.add_patient(sample.patient_id)
    desk.button("Retry").click()
    expect(delivery).to_contain_text("Received")
    assert observations(medplum, sample)["lavi-max"]["status"] == "final"

    expect(desk.page.locator(".status")).to_contain_text(flag["message"])
    desk.button("The result stands").click()
    desk.give_reason("A localiser came late")
    expect(desk.page.locator(".status")).not_to_contain_text(flag["message"])
    assert desk.case["flags"] == []


def test_the_reference_range_grade_and_change_since_the_last_study_are_shown(desk, arrive):
    earlier, sample = arrive(lav_max_ml=70, study_date=date(2024, 2, 5), frames=15)
    then = desk.api.sign(earlier["id"])["lavi_max_ml_m2"]
    case, _ = arrive(patient_id=sample.patient_id, in_ehr=False, lav_max_ml=140, frames=15)
    desk.open(case)
    reference = case["review"]["reference"]
    shown = desk.page.locator(".reference")
    limits = f"{reference['low_ml_m2']:g}–{reference['high_ml_m2']:g}"
    expect(shown).to_contain_text(f"Above the reference range, {limits}{reference['grade']}")
    expect(shown).to_contain_text(reference["source"])
    change = round(case["lavi_max_ml_m2"], 1) - round(then, 1)
    expect(desk.page.locator(".prior")).to_have_text(
        f"+{change:.1f} mL/m² since 5 Feb 2024, from {then:.1f}"
    )
    expect(desk.page.locator(".confidence")).to_contain_text(f"{case['confidence']:.2f}")
