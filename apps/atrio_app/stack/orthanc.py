"""Debian's Orthanc, configured to keep everything in one folder."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from atrio.errors import AtrioError
from atrio_app.stack.service import Service

USER = "atrio"
PLUGINS = Path("/usr/share/orthanc/plugins")
INSTALL = "sudo apt-get install orthanc orthanc-python orthanc-dicomweb orthanc-gdcm"


def orthanc_service(
    folder: Path, *, http_port: int, password: str, options: Mapping[str, Any]
) -> Service:
    """Write Orthanc's configuration into `folder`. `options` are keys of that configuration."""
    libraries = ["DicomWeb", "Gdcm", *(["Python"] if "PythonScript" in options else [])]
    plugins = [PLUGINS / f"libOrthanc{name}.so" for name in libraries]
    # Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
    program = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
    if program is None:
        raise AtrioError(f"Orthanc is not installed. On Debian or Ubuntu, run: {INSTALL}")
    if missing := [plugin.name for plugin in plugins if not plugin.exists()]:
        raise AtrioError(f"Orthanc lacks {' and '.join(missing)}. Run: {INSTALL}")

    folder = folder.resolve()
    configuration = {
        "Name": "Atrio",
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder / "storage"),
        "Plugins": [str(plugin) for plugin in plugins],
        "HttpPort": http_port,
        # Orthanc 1.10 cannot bind to loopback alone; this makes it refuse all other clients.
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {USER: password},
        # The default fills 128 MB, study by study, with files that the kernel caches too.
        "MaximumStorageCacheSize": 8,
        "DicomServerEnabled": False,
        "DicomAlwaysAllowFind": False,
        "DicomAlwaysAllowGet": False,
        "DicomAlwaysAllowMove": False,
        "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        **options,
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / "orthanc.json"
    path.touch(mode=0o600)
    path.write_text(json.dumps(configuration, indent=2, ensure_ascii=False), encoding="utf-8")
    dicom_ports = [options["DicomPort"]] if configuration["DicomServerEnabled"] else []
    return Service(
        name="Orthanc",
        command=[program, str(path)],
        # Orthanc's Python looks along PATH for its library, and must not find our environment's.
        environment={"PATH": os.defpath, "LANG": "C.UTF-8"},
        ports=[http_port, *dicom_ports],
        ready_url=f"http://127.0.0.1:{http_port}/system",
        log=folder / "orthanc.log",
    )
