"""The fixed tokens of programs that have no login: the Orthanc plugin and a monitor."""

import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

Service = Literal["plugin", "monitor", "orthanc"]
"""The last is the password of the Orthanc that `atrio up` runs, and opens nothing here."""


def token_file(state: Path, service: Service) -> Path:
    """The file with the service's token, made on first use and readable by its owner alone."""
    file = state / "secrets" / f"{service}-token"
    if not file.exists():
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        # Linked into place, so that two programs starting at once agree on one whole token.
        with NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            file.hardlink_to(draft.name)
    return file


def service_token(state: Path, service: Service) -> str:
    return token_file(state, service).read_text().strip()
