"""The whole of Atrio, as a hospital runs it: Orthanc, the plugin, the app, users and an EHR."""

import json
import os
import sys
from contextlib import contextmanager

import requests
from requests.adapters import HTTPAdapter, Retry

from atrio_app.access.roles import Role
from atrio_app.access.users import add_user
from atrio_app.settings import load_settings
from atrio_app.stack.service import Service
from atrio_app.store.database import open_database
from atrio_app.tokens import service_token
from tests.support.fhir import PATIENT_SYSTEM
from tests.support.orthanc import Orthanc
from tests.support.waiting import eventually, free_port

PASSWORD = "for tests only"
USERS = {
    "reviewer": ("Sample Reviewer", Role.REVIEWER),
    "second": ("Second Reviewer", Role.REVIEWER),
    "admin": ("Sample Administrator", Role.ADMIN),
}


class Api:
    """One user's view of the HTTP API."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.session = requests.Session()
        self.session.headers["Authorization"] = f"Bearer {token}"
        # The server closes an idle connection, and every write here may be repeated.
        self.session.mount(url, HTTPAdapter(max_retries=Retry(1, allowed_methods=None)))

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=120, **options)

    def call(self, method, path, **options):
        reply = self.request(method, path, **options)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    def case(self, case_id):
        return self.call("GET", f"/api/cases/{case_id}")

    def rows(self, patient_id, task="biplane"):
        """The worklist's rows for exactly this patient."""
        rows = self.call("GET", "/api/cases", params={"search": patient_id, "limit": 200})["cases"]
        return [r for r in rows if (r["study"]["patient"]["id"], r["task"]) == (patient_id, task)]

    def wait_for_case(self, patient_id, state="review", task="biplane"):
        """The patient's one case, once it is in this state."""
        [row] = eventually(
            lambda: [row for row in self.rows(patient_id, task) if row["state"] == state],
            lambda: f"a case in the state {state}, among {self.rows(patient_id, task)}",
        )
        return self.case(row["id"])

    def signature(self, case_id, *, reason="", function_confirmed=False, **body):
        """What signs the case as it stands, with `height_cm` and `weight_kg` if they are given."""
        case = self.case(case_id)
        delineation = case["review"]["delineation"]
        delineation["body"] |= body
        edit = {"delineation": delineation}
        review = self.call("POST", f"/api/cases/{case_id}/measure", json=edit)
        return {
            "base_revision": case["revision"],
            "delineation": review["delineation"],
            "digest": review["digest"],
            "warnings_acknowledged": True,
            "function_confirmed": function_confirmed,
            "reason": reason,
        }

    def sign(self, case_id, **choices):
        signature = self.signature(case_id, **choices)
        return self.call("POST", f"/api/cases/{case_id}/sign", json=signature)

    def withdraw(self, case_id):
        body = {"base_revision": self.case(case_id)["revision"], "reason": "Signed in error"}
        return self.call("POST", f"/api/cases/{case_id}/withdraw", json=body)

    def deliveries(self, case_id):
        return self.call("GET", f"/api/cases/{case_id}/deliveries")

    def settled_deliveries(self, case_id):
        """The case's deliveries, once none is pending."""
        eventually(
            lambda: all(each["state"] != "pending" for each in self.deliveries(case_id)),
            lambda: f"the deliveries {self.deliveries(case_id)}",
        )
        return self.deliveries(case_id)


class Site:
    """A state folder with USERS, on free ports. `tables` add to its atrio.toml."""

    def __init__(self, state, fhir_url=None, **tables):
        defaults = {
            "server": {"port": free_port()},
            "orthanc": {"http_port": free_port(), "stable_s": 1},
            "delivery": {"first_retry_s": 0.2, "longest_retry_s": 1},
            "fhir": {"url": fhir_url, "patient_identifier_system": PATIENT_SYSTEM},
        }
        lines = []
        for table in defaults | tables:
            keys = defaults.get(table, {}) | tables.get(table, {})
            lines.append(f"[{table}]")
            lines += [f"{key} = {json.dumps(v)}" for key, v in keys.items() if v is not None]
        database = open_database(state)
        (state / "atrio.toml").write_text("\n".join(lines))
        for username, (name, role) in USERS.items():
            add_user(database, username, PASSWORD, name=name, practitioner_id=username, role=role)
        database.engine.dispose()

        self.state, self.settings = state, load_settings(state)
        self.url = self.settings.server.url
        self.orthanc = Orthanc(self.settings.orthanc.http_port, service_token(state, "orthanc"))

    def login(self, username="reviewer"):
        form = {"username": username, "password": PASSWORD}
        reply = requests.post(f"{self.url}/auth/token", data=form, timeout=120)
        return Api(self.url, reply.json()["access_token"])

    def service(self, name):
        """The API as the `plugin` or the `monitor` sees it."""
        return Api(self.url, service_token(self.state, name))

    def run_by_hand(self, study_instance_uid):
        """Press the Explorer's button, and return the link to the review."""
        [study] = self.orthanc.find("Study", StudyInstanceUID=study_instance_uid)
        return self.orthanc.call("POST", f"/atrio/studies/{study['ID']}").json()["ReviewUrl"]


def atrio_up(state, port, *options):
    """The command as a process, not yet started. What it prints goes to its `log`."""
    return Service(
        name="atrio up",
        command=[sys.executable, "-m", "atrio", "up", "--state", str(state), *map(str, options)],
        environment=os.environ,
        ports=[port],
        ready_url=f"http://127.0.0.1:{port}/alive",
        log=state.with_name(f"{state.name}-up.log"),
    )


@contextmanager
def running_site(state, fhir_url=None, **tables):
    """A Site under `atrio up`."""
    site = Site(state, fhir_url, **tables)
    with atrio_up(state, site.settings.server.port) as up:
        eventually(lambda: "Ctrl-C" in up.log.read_text(), up.last_words)
        yield site
