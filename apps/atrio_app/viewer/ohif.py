"""Fetch the prebuilt OHIF viewer, once: `python -m atrio_app.viewer.ohif [FOLDER]`."""

import base64
import gzip
import hashlib
import io
import os
import tarfile
import tempfile
from pathlib import Path

import click
import requests

from atrio.errors import AtrioError

# pages/ and static/ name this release's hashed files, and static/review/ohif.js its internals.
VERSION = "3.13.2"
_SHA512 = "WZdxmpmG7rqFgW9ZJLcbgr3XCtLi1KDNPoMaeY5PPe6j4G4fjEjjkycZM6C6Zk2F87BKxFfpq+jd5xXZB9E8EA=="
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DEFAULT_FOLDER = _CACHE / "atrio" / f"ohif-{VERSION}"

_STAMP = f"atrio-ohif-{VERSION}"
_DIST = "package/dist/"
_UNUSED = _DIST + "ort/"  # 136 MB of ONNX Runtime, for tools that no mode here offers


def is_installed(folder: Path) -> bool:
    return (folder / _STAMP).is_file()


def install(folder: Path = DEFAULT_FOLDER) -> None:
    """Put OHIF in `folder`, whole or not at all, unless it is there already."""
    if is_installed(folder):
        return
    if folder.exists() and any(folder.iterdir()):
        raise AtrioError(f"{folder} holds something other than OHIF {VERSION}; name an empty one.")
    tarball = _download()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unpacked = Path(scratch) / "ohif"
        _unpack(tarball, unpacked)
        (unpacked / _STAMP).touch()
        unpacked.replace(folder)


def _download() -> bytes:
    registry = os.environ.get("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org").rstrip("/")
    try:
        reply = requests.get(f"{registry}/@ohif/app/-/app-{VERSION}.tgz", timeout=60)
        reply.raise_for_status()
    except requests.RequestException as error:
        raise AtrioError(
            f"OHIF could not be fetched ({type(error).__name__}). Set NPM_CONFIG_REGISTRY to an "
            "npm mirror, or copy its folder from a machine that has it."
        ) from error
    if hashlib.sha512(reply.content).digest() != base64.b64decode(_SHA512):
        raise AtrioError(f"What the npm registry sent is not OHIF {VERSION}: its hash differs.")
    return reply.content


def _unpack(tarball: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(tarball), mode="r|gz") as archive:
        for member in archive:
            wanted = member.name.startswith(_DIST) and not member.name.startswith(_UNUSED)
            if not wanted or (source := archive.extractfile(member)) is None:
                continue
            path = folder / member.name.removeprefix(_DIST)
            path.parent.mkdir(parents=True, exist_ok=True)
            content = source.read()
            path.write_bytes(content)
            if path.suffix in {".js", ".css", ".wasm"}:
                Path(f"{path}.gz").write_bytes(gzip.compress(content, compresslevel=5))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=DEFAULT_FOLDER)
def main(folder: Path) -> None:
    """Fetch OHIF into FOLDER, by default in your cache directory."""
    try:
        install(folder)
    except (AtrioError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"OHIF {VERSION} is in {folder}")


if __name__ == "__main__":
    main()
