"""A signed result as the DICOM objects that go back to the PACS."""

from pydicom import Dataset

from atrio.errors import AtrioError
from atrio.reports.dicom.document import encapsulated_pdf
from atrio.reports.dicom.identity import stamp
from atrio.reports.dicom.segmentation import segmentation
from atrio.reports.dicom.sources import read_source
from atrio.reports.dicom.structured_report import structured_report
from atrio.reports.pdf import pdf_report
from atrio.results import SignedResult, Status
from atrio.study import Study, View

__all__ = ["result_objects"]


def result_objects(signed: SignedResult, study: Study) -> list[Dataset]:
    """A SEG for each view, the SR and the PDF; for a withdrawal, only the last two.

    Their UIDs follow from the study and the version, so sending them twice makes no duplicate.
    """
    then, now = signed.study, study.info
    if (then.study_instance_uid, then.patient.id) != (now.study_instance_uid, now.patient.id):
        raise AtrioError(
            "The images' Patient ID or study has changed since signing, so no report is stored "
            "with them. Check whose images they are."
        )
    if signed.measurement.lav_max_ml is None:
        raise AtrioError("A result without a volume cannot be reported. Outline both views.")
    sources = {view: read_source(study, signed.delineation.tracings[view]) for view in View}
    masks = []
    if signed.status is not Status.WITHDRAWN:
        masks = [segmentation(signed, view, source) for view, source in sources.items()]
    report = structured_report(signed, sources, masks)
    objects = [*masks, report, encapsulated_pdf(signed, pdf_report(signed, study), report)]
    for dataset in objects:
        stamp(dataset, signed, sources[View.FOUR_CHAMBER])
    return objects
