"""What one worker is given at a time: usually one study."""

from dataclasses import dataclass, replace
from pathlib import Path

from atrio.reading.files import File, list_files


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    """A path below the cohort's folder, or a Study Instance UID."""
    root: str
    """The cohort's folder, or the archive's address."""
    parts: tuple[str, ...]
    """Below `root`: ZIP files, and folders whose own files belong to the job."""
    version: str
    """Changes when the images do."""
    aliases: tuple[str, ...] = ()
    """The folder names that stand for this job's branch of the tree and no other."""

    def files(self) -> list[File]:
        root = Path(self.root)
        return [
            replace(file, name=f"{part}/{file.name}")
            for part in self.parts
            for file in list_files(root / part, descend=False)
        ]
