"""MONAI Label's view of the case store: an image is a case's study, and its label the signature.

The stock DICOMweb datastore lists CT alone and stacks a cine's frames into a false volume.
"""

from typing import Any, NoReturn

from monailabel.interfaces.datastore import Datastore, DefaultLabelTag
from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, select

from atrio.errors import AtrioError
from atrio_app.cases.record import NotFoundError, Record, find_case, load_record
from atrio_app.cases.values import State
from atrio_app.cases.worklist import count_by_state
from atrio_app.store.database import Database
from atrio_app.store.tables import Case

Json = dict[str, Any]


class CineDatastore(Datastore):  # type: ignore[misc]
    def __init__(self, database: Database) -> None:
        self._database = database

    def name(self) -> str:
        return "Atrio"

    def description(self) -> str:
        return "Cardiac MR studies in the DICOMweb archive, as time-ordered cines"

    def list_images(self) -> list[str]:
        return self._ids(Case.state.not_in([State.ANALYSING, State.IGNORED]))

    def get_labeled_images(self, label_tag: Any = None, labels: Any = None) -> list[str]:
        return self._ids(Case.state == State.SIGNED)

    def get_unlabeled_images(self, label_tag: Any = None, labels: Any = None) -> list[str]:
        return self._ids(Case.state == State.REVIEW)

    def get_image_uri(self, image_id: str) -> str:
        return f"/dicom-web/studies/{self._load(image_id)[0].study_instance_uid}"

    def get_image_info(self, image_id: str) -> Json:
        case, record = self._load(image_id)
        headers = record.analysis.headers
        series = {"cines": headers.cines, "scans": headers.scans} if headers else {}
        return {"task": case.task, "state": case.state, **to_jsonable_python(series)}

    def get_labels_by_image_id(self, image_id: str) -> dict[str, str]:
        tags = list(self._labels(image_id))
        return {image_id: tags[-1]} if tags else {}

    def get_label_by_image_id(self, image_id: str, tag: str) -> str:
        return image_id if tag in self._labels(image_id) else ""

    def get_label_info(self, label_id: str, label_tag: str) -> Json:
        labels = self._labels(label_id)
        if label_tag not in labels:
            raise NotFoundError(
                "The case has no such label: `original` is proposed, `final` signed."
            )
        return {"delineation": to_jsonable_python(labels[label_tag])}

    def datalist(self) -> list[Json]:
        return [{"image": each, "label": each} for each in self.get_labeled_images()]

    def status(self) -> Json:
        with self._database.read() as session:
            counts = count_by_state(session)
        return {
            "total": sum(counts.values()) - counts[State.IGNORED],
            "completed": counts[State.SIGNED],
        }

    def json(self) -> Json:
        signed = set(self.get_labeled_images())
        objects: Json = {
            each: {"image": {}, "labels": {DefaultLabelTag.FINAL: {}} if each in signed else {}}
            for each in self.list_images()
        }
        return {"name": self.name(), "description": self.description(), "objects": objects}

    def refresh(self) -> None:
        """Nothing is cached here."""

    def _not_as_files(self, *_: object, **__: object) -> NoReturn:
        raise AtrioError("Images come from /dicom-web, and labels change through /api/cases.")

    get_image = get_label = get_label_uri = get_dataset_archive = _not_as_files
    add_image = remove_image = update_image_info = _not_as_files
    save_label = remove_label = update_label_info = _not_as_files
    set_name = set_description = _not_as_files

    def _ids(self, wanted: ColumnElement[bool]) -> list[str]:
        with self._database.read() as session:
            return list(session.scalars(select(Case.id).where(wanted).order_by(Case.number)))

    def _load(self, case_id: str) -> tuple[Case, Record]:
        with self._database.read() as session:
            case = find_case(session, case_id)
            return case, load_record(session, case)

    def _labels(self, case_id: str) -> Json:
        case, record = self._load(case_id)
        signed = record.signed.delineation if record.signed and case.state is State.SIGNED else None
        labels = {
            DefaultLabelTag.ORIGINAL.value: record.proposed,
            DefaultLabelTag.FINAL.value: signed,
        }
        return {tag: label for tag, label in labels.items() if label}
