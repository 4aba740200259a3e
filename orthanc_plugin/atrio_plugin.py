"""Orthanc's side of Atrio: tell the app of each cardiac MR study once it is stable.

Name this file as `PythonScript` in Orthanc's configuration, and add:

    "Atrio": {"Url": "http://127.0.0.1:8000", "TokenFile": "/etc/orthanc/atrio-token"}

One thread follows Orthanc's change log and keeps its place in Orthanc's database, so a study
is announced even if the app, this script or Orthanc was down when it arrived.
"""

from __future__ import annotations

import json
import ssl
import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import orthanc

SETTINGS = json.loads(orthanc.GetConfiguration()).get("Atrio", {})
APP_URL = SETTINGS.get("Url", "http://127.0.0.1:8000").rstrip("/")
REVIEW_URL = SETTINGS.get("ReviewUrl", APP_URL).rstrip("/")
WATCHED_STUDIES = SETTINGS.get("WatchedStudies", 300)

PROGRESS_PROPERTY, WATCHED_PROPERTY = 47100, 47101  # Numbers below 1024 are Orthanc's own.
POLL_S = 2
TIMEOUT_S = 10
FAR_FROM_THE_HEART = {
    *("HEAD", "BRAIN", "SKULL", "ORBIT", "NECK", "SPINE", "CSPINE", "TSPINE", "LSPINE"),
    *("SHOULDER", "ELBOW", "WRIST", "HAND", "HIP", "KNEE", "ANKLE", "FOOT", "EXTREMITY"),
    *("PELVIS", "PROSTATE"),
}
TIMING_TAGS = ("TriggerTime", "CardiacNumberOfImages", "NominalCardiacTriggerDelayTime")

EXPLORER_BUTTON = """
$('#study').live('pagebeforecreate', function () {
  var button = $('<a id="atrio-review" data-role="button" data-icon="search" data-theme="e">')
    .attr('href', '#').text('Review in Atrio');
  button.insertBefore($('#study-delete').parent().parent());
  button.click(function (event) {
    event.preventDefault();
    // Opened during the click, or the browser would block it.
    var tab = window.open('', '_blank');
    tab.opener = null;
    $.ajax({
      url: '../atrio/studies/' + $.mobile.pageData.uuid,
      type: 'POST',
      dataType: 'json',
      success: function (answer) { tab.location = answer.ReviewUrl; },
      error: function (reply) {
        tab.close();
        alert(reply.getResponseHeader('Atrio-Problem') || reply.statusText);
      }
    });
  });
});
"""

wake = threading.Event()
stopping = threading.Event()
deleted = threading.Event()
watching = threading.Lock()
# Orthanc takes one change callback, so a site's script that imports this one adds its own here.
also_on_change: list[Callable[[int, int, str], None]] = []


class AppError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def read(path: str) -> Any:
    return json.loads(orthanc.RestApiGet(path))


def read_if_present(path: str) -> Any:
    """None for a resource that has been deleted."""
    try:
        return read(path)
    except (ValueError, orthanc.OrthancException) as error:
        if "Unknown resource" in str(error) or "inexistent item" in str(error):
            return None
        raise


def tls() -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=SETTINGS.get("CaFile"))
    # CaFile may be the app's own certificate, which is not made out to a loopback address.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.check_hostname = urlsplit(APP_URL).hostname not in ("127.0.0.1", "::1", "localhost")
    return context


def call_app(body: dict[str, Any]) -> Any:
    try:
        token = SETTINGS.get("Token") or Path(SETTINGS["TokenFile"]).read_text()
    except (KeyError, OSError):
        raise AppError("Atrio.TokenFile in Orthanc's configuration cannot be read.") from None
    request = Request(f"{APP_URL}/api/studies", json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
    try:
        with OPENER.open(request, timeout=TIMEOUT_S) as reply:
            return json.load(reply)
    except HTTPError as error:
        hint = " Check Atrio.TokenFile." if error.code in (401, 403) else ""
        raise AppError(f"Atrio at {APP_URL} answered {error.code}.{hint}", error.code) from None
    except (OSError, HTTPException, ValueError):
        raise AppError(f"Atrio does not answer at {APP_URL}.") from None


def announce(study_id: str, uid: str, *, by_hand: bool) -> str:
    """Returns the address of the study's review."""
    images = count_images(study_id)
    answer = call_app({"study_instance_uid": uid, "by_hand": by_hand})
    with watching:
        others = [each for each in load_watched() if each["ID"] != study_id]
        this = [{"ID": study_id, "Uid": uid, "Images": images}] if images else []
        orthanc.SetGlobalProperty(WATCHED_PROPERTY, json.dumps((this + others)[:WATCHED_STUDIES]))
    return f"{REVIEW_URL}{answer['review_path']}"


def load_watched() -> Any:
    """The studies last announced, newest first. A deletion does not say whose images went."""
    return json.loads(orthanc.GetGlobalProperty(WATCHED_PROPERTY, "[]"))[:WATCHED_STUDIES]


def count_images(study_id: str) -> int:
    series = read_if_present(f"/studies/{study_id}/series") or []
    return sum(len(each["Instances"]) for each in series if is_mr(each))


def is_mr(series: dict[str, Any]) -> bool:
    return series["MainDicomTags"].get("Modality", "").strip().upper() in ("MR", "")


def may_be_cardiac(series: dict[str, Any]) -> bool:
    """Descriptions are in any language, or absent, so only plain evidence rules a series out."""
    if not is_mr(series):
        return False  # Atrio's own SEG, SR and PDF end here.
    if (
        series["MainDicomTags"].get("BodyPartExamined", "").strip().upper()
        not in FAR_FROM_THE_HEART
    ):
        return True
    try:
        header = orthanc.RestApiGet(f"/instances/{series['Instances'][0]}/simplified-tags")
    except (ValueError, orthanc.OrthancException):
        return True
    return any(f'"{tag}"'.encode() in header for tag in TIMING_TAGS)


def studies_with_new_images(changes: list[dict[str, Any]]) -> set[str]:
    """Instances are followed, since Orthanc forgets in a restart what was about to be stable."""
    arrivals = (change["Path"] for change in changes if change["ChangeType"] == "NewInstance")
    instances = filter(None, map(read_if_present, arrivals))
    paths = {f"/series/{instance['ParentSeries']}" for instance in instances}
    series = filter(None, map(read_if_present, paths))
    return {each["ParentStudy"] for each in series if may_be_cardiac(each)}


def load_progress() -> dict[str, Any]:
    """`Since` is the last change seen; `Waiting` lists the studies that the app has yet to take."""
    progress: dict[str, Any] = json.loads(orthanc.GetGlobalProperty(PROGRESS_PROPERTY, "{}"))
    return progress


def save_progress(since: int, waiting: list[str]) -> None:
    orthanc.SetGlobalProperty(PROGRESS_PROPERTY, json.dumps({"Since": since, "Waiting": waiting}))


def read_changes() -> None:
    while not stopping.is_set():
        progress = load_progress()
        page = read(f"/changes?since={progress['Since']}&limit=200")
        if not page["Changes"]:
            return
        new = studies_with_new_images(page["Changes"]) - set(progress["Waiting"])
        save_progress(page["Changes"][-1]["Seq"], [*progress["Waiting"], *new])


def find_deletions() -> None:
    deleted.clear()
    try:
        shrunk = {
            each["ID"] for each in load_watched() if count_images(each["ID"]) < each["Images"]
        }
        if shrunk:
            progress = load_progress()
            save_progress(
                progress["Since"], [*progress["Waiting"], *shrunk - {*progress["Waiting"]}]
            )
    except Exception:
        deleted.set()
        raise


def uid_of(study_id: str, study: dict[str, Any] | None) -> Any:
    """None for a study that came and went before the app heard of it."""
    if study:
        return study["MainDicomTags"]["StudyInstanceUID"]
    return next((each["Uid"] for each in load_watched() if each["ID"] == study_id), None)


def announce_stable_studies() -> None:
    progress = load_progress()
    waiting, failure = progress["Waiting"], None
    for study_id in list(waiting):
        if stopping.is_set():
            return
        study = read_if_present(f"/studies/{study_id}")
        if study and not study["IsStable"]:
            continue
        try:
            if uid := uid_of(study_id, study):
                announce(study_id, uid, by_hand=False)
        except AppError as error:
            if error.status == 500:  # Perhaps only this study: it must not hold up the others.
                failure = error
                continue
            if error.status != 422:
                raise
            orthanc.LogError(f"Atrio refuses the Study Instance UID of /studies/{study_id}")
        waiting.remove(study_id)
        save_progress(progress["Since"], waiting)
    if failure:
        raise failure


def work() -> None:
    complaint, rest_until = None, 0.0
    while not stopping.is_set():
        wake.clear()
        try:
            read_changes()
            if deleted.is_set() and (begun := time.monotonic()) > rest_until:
                find_deletions()
                # An archive that is always deleting spends a twentieth of the time on this.
                rest_until = begun + 20 * (time.monotonic() - begun)
            announce_stable_studies()
            complaint = None
        except Exception as error:  # Nothing may end this thread: the next round tries again.
            if str(error) != complaint:
                complaint = str(error)
                orthanc.LogWarning(f"Atrio plugin: {complaint} It will keep trying.")
        wake.wait(POLL_S)


def on_change(change: int, level: int, resource: str) -> None:
    # Later changes wait for this function, so it never calls the app.
    if change == orthanc.ChangeType.STABLE_STUDY:
        wake.set()
    elif change == orthanc.ChangeType.DELETED:
        deleted.set()
    elif change == orthanc.ChangeType.ORTHANC_STARTED:
        if not load_progress():  # What the archive held before Atrio is run by hand, if at all.
            save_progress(read("/changes?last")["Last"], [])
        deleted.set()  # The change log does not keep deletions.
        WORKER.start()
    elif change == orthanc.ChangeType.ORTHANC_STOPPED:
        stopping.set()
        wake.set()
        if WORKER.is_alive():
            WORKER.join()
    for callback in also_on_change:
        callback(change, level, resource)


def on_run_by_hand(output: Any, _uri: str, **request: Any) -> None:
    if request["method"] != "POST":
        output.SendMethodNotAllowed("POST")
    elif (study := read_if_present(f"/studies/{request['groups'][0]}")) is None:
        output.SendHttpStatusCode(404)
    else:
        try:
            uid = study["MainDicomTags"]["StudyInstanceUID"]
            answer = {"ReviewUrl": announce(study["ID"], uid, by_hand=True)}
            output.AnswerBuffer(json.dumps(answer), "application/json")
        except AppError as error:
            # In a header, since the call that sends a body differs between Orthanc's versions.
            output.SetHttpHeader("Atrio-Problem", str(error))
            output.SendHttpStatusCode(502)


def on_status(output: Any, _uri: str, **_request: Any) -> None:
    problem = None if WORKER.is_alive() else "The plugin's thread is not running."
    try:
        call_app({})  # With a good token, the app refuses this only for naming no study.
    except AppError as error:
        problem = problem if error.status == 422 else str(error)
    status = {"Url": APP_URL, "Waiting": len(load_progress()["Waiting"]), "Problem": problem}
    output.AnswerBuffer(json.dumps(status), "application/json")


OPENER = build_opener(ProxyHandler({}), HTTPSHandler(context=tls()))
WORKER = threading.Thread(target=work, name="atrio", daemon=True)

orthanc.RegisterOnChangeCallback(on_change)
orthanc.RegisterRestCallback("/atrio/studies/([0-9a-f-]+)", on_run_by_hand)
orthanc.RegisterRestCallback("/atrio/status", on_status)
orthanc.ExtendOrthancExplorer(EXPLORER_BUTTON)
