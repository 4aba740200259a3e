"""DCMTK as the hospital's scanner and PACS."""

import subprocess
from pathlib import Path

import pydicom

from tests.support.waiting import eventually, free_port

# By their full paths, since pynetdicom puts programs of the same names in the environment.
_DCMTK = Path("/usr/bin")


class Pacs:
    def __init__(self, folder):
        self.folder, self.port, self._process = folder, free_port(), None
        self.settings = {"host": "127.0.0.1", "port": self.port, "called_ae": "PACS"}

    def start(self):
        command = [_DCMTK / "storescp", "-aet", "PACS", "-od", self.folder, str(self.port)]
        self._process = subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *command])
        eventually(lambda: dcmtk("echoscu", self.port).returncode == 0, "storescp")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def received(self, study_instance_uid):
        everything = map(pydicom.dcmread, self.folder.iterdir())
        return [each for each in everything if each.StudyInstanceUID == study_instance_uid]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def dcmtk(program, port, *arguments):
    command = [_DCMTK / program, "127.0.0.1", str(port), *arguments]
    return subprocess.run(command, capture_output=True, env={"TCP_NODELAY": "1"}, timeout=120)
