import json
import re
import signal
import socket
import stat
import subprocess

import psutil
import pytest
import requests

from atrio.errors import AtrioError
from atrio_app.settings import load_settings
from atrio_app.stack import orthanc
from atrio_app.stack.site import services
from tests.support.pacs import dcmtk
from tests.support.site import Api, atrio_up
from tests.support.studies import image
from tests.support.waiting import eventually, free_port


def refusal(state, *options):
    ended = subprocess.run(atrio_up(state, 0, *options).command, capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (1, False)
    return ended.stderr


def test_the_demo_gives_a_study_to_sign_and_stops_cleanly(tmp_path):
    state, port, orthanc_port = tmp_path / "state", free_port(), free_port()
    with atrio_up(state, port, "--demo", "--port", port, "--orthanc-port", orthanc_port) as up:
        eventually(lambda: "Ctrl-C" in up.log.read_text(), up.last_words)
        printed = up.log.read_text()
        url, case_id = re.search(r"(\S+)/review/(\w+)", printed).groups()
        login = {"username": "demo", "password": re.search(r"Password +(\w+)", printed)[1]}
        api = Api(url, requests.post(f"{url}/auth/token", data=login).json()["access_token"])
        api.sign(case_id)
        assert {each["state"] for each in api.settled_deliveries(case_id)} == {"delivered"}
        [bundle] = (state / "fhir").iterdir()
        assert json.loads(bundle.read_bytes())["type"] == "transaction"

        assert requests.get(f"http://127.0.0.1:{orthanc_port}/studies").status_code == 401
        for private in (state, state / "orthanc/orthanc.json", state / "secrets/orthanc-token"):
            assert not private.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        assert "already running" in refusal(state)

        servers = psutil.Process(up.process.pid).children(recursive=True)
        listening = [c for p in servers for c in p.net_connections() if c.status == "LISTEN"]
        assert {each.laddr.port for each in listening} == {port, orthanc_port}
        up.process.send_signal(signal.SIGINT)
        assert up.process.wait(120) == 0
    assert psutil.wait_procs(servers, 60)[1] == []
    assert "Orthanc has stopped" in (state / "orthanc" / "orthanc.log").read_text()


def test_when_one_server_dies_the_other_is_stopped_and_the_cause_shown(tmp_path):
    port = free_port()
    up = atrio_up(tmp_path / "state", port, "--port", port, "--orthanc-port", free_port())
    up.launch()
    parent = psutil.Process(up.process.pid)
    eventually(lambda: len(parent.children()) == 2, "both servers")
    servers = parent.children()
    eventually(lambda: [s for s in servers if s.name() == "Orthanc"], "Orthanc")[0].kill()
    assert up.process.wait(120) == 1
    assert re.search("Orthanc (did not start|has stopped)", up.log.read_text())
    assert not any(server.is_running() for server in servers)


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal(tmp_path, "--orthanc-port", free_port(), "--port", port)
    assert f"Atrio cannot use port {port}" in message


def test_missing_plugins_are_named_with_their_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(orthanc, "PLUGINS", tmp_path)
    with pytest.raises(AtrioError, match=r"libOrthancPython.*apt-get install"):
        services(load_settings(tmp_path))


def test_another_archive_is_not_silently_replaced(tmp_path):
    (tmp_path / "atrio.toml").write_text('[dicomweb]\nurl = "https://pacs.example/dicom-web"')
    with pytest.raises(AtrioError, match="atrio serve"):
        services(load_settings(tmp_path))


def test_only_listed_senders_may_store(tmp_path):
    sample_image = tmp_path / "image.dcm"
    image().save_as(sample_image, enforce_file_format=True)
    port = free_port()
    (tmp_path / "atrio.toml").write_text(
        f"[server]\nport = {free_port()}\n[orthanc]\nhttp_port = {free_port()}\n"
        f'dicom_port = {port}\nsenders = {{MR1 = "127.0.0.1", MR2 = "127.0.0.2"}}'
    )
    with services(load_settings(tmp_path))[0]:
        accepted = {
            title: dcmtk("storescu", port, "-aec", "ATRIO", "-aet", title, sample_image).returncode
            for title in ("MR1", "MR2", "STRANGER")
        }
    assert [title for title, status in accepted.items() if status == 0] == ["MR1"]
