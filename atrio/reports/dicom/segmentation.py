"""One view's outlines as a DICOM Segmentation."""

from collections.abc import Sequence
from copy import deepcopy

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.pixels.utils import pack_bits

from atrio.geometry.overlap import outline_mask
from atrio.reports.dicom import concepts
from atrio.reports.dicom.identity import (
    MANUFACTURER,
    SEGMENTATIONS,
    naming,
    short_text,
    signer_name,
    uid,
)
from atrio.reports.dicom.sources import Source, item
from atrio.reports.figures import RESEARCH_USE
from atrio.reports.overlay import OUTLINE_COLOUR
from atrio.results import SignedResult
from atrio.study import Frame, View


def segmentation(signed: SignedResult, view: View, source: Source) -> Dataset:
    """The end-systolic mask; every drawn frame's only if the reviewer checked them all."""
    tracing, cine = source.tracing, source.tracing.cine
    reviewed = tracing.outlines if signed.function_confirmed else {tracing.end_systole}
    frames = [frame for frame in cine.frames if frame.key in reviewed]
    masks = np.array(
        [outline_mask(tracing.outlines[frame.key], cine.rows, cine.columns) for frame in frames]
    )
    # highdicom refuses frames that share a position, so it encodes one and the rest are added.
    dataset = hd.seg.Segmentation(
        source_images=[source.stand_in()],
        pixel_array=masks[:1],
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_segment(signed, view)],
        omit_empty_frames=False,
        content_label="LEFT_ATRIUM",
        content_description=RESEARCH_USE,
        content_creator_name=signer_name(signed),
        **naming(signed, SEGMENTATIONS[view]),
    )
    dataset.NumberOfFrames = len(frames)
    dataset.PixelData = pack_bits(masks)
    _index_by_time(dataset, source, frames)
    return dataset


def tracking(signed: SignedResult, view: View) -> tuple[str, str]:
    """The UID and the name that a view's atrium has in the SEG and the SR of every version."""
    return uid(signed, "tracking", view.value), f"Left atrium {view.value}"


def _segment(signed: SignedResult, view: View) -> hd.seg.SegmentDescription:
    kind, algorithm = hd.seg.SegmentAlgorithmTypeValues.MANUAL, None
    if signed.model_version is not None:
        kind = hd.seg.SegmentAlgorithmTypeValues.SEMIAUTOMATIC
        algorithm = hd.AlgorithmIdentificationSequence(
            MANUFACTURER, concepts.ARTIFICIAL_INTELLIGENCE, short_text(signed.model_version)
        )
    tracking_uid, tracking_id = tracking(signed, view)
    return hd.seg.SegmentDescription(
        segment_number=1,
        segment_label="Left atrium",
        segmented_property_category=concepts.ANATOMICAL_STRUCTURE,
        segmented_property_type=concepts.LEFT_ATRIUM,
        algorithm_type=kind,
        algorithm_identification=algorithm,
        tracking_uid=tracking_uid,
        tracking_id=tracking_id,
        display_color=hd.color.CIELabColor.from_rgb(*OUTLINE_COLOUR),
    )


def _index_by_time(dataset: Dataset, source: Source, frames: Sequence[Frame]) -> None:
    """Give each frame its own functional groups, which name its source frame."""
    pattern = dataset.PerFrameFunctionalGroupsSequence[0]
    dataset.PerFrameFunctionalGroupsSequence = [deepcopy(pattern) for _ in frames]
    for place, frame in enumerate(frames):
        groups = dataset.PerFrameFunctionalGroupsSequence[place]
        groups.FrameContentSequence = [
            item(DimensionIndexValues=[1, place + 1], TemporalPositionIndex=place + 1)
        ]
        image = groups.DerivationImageSequence[0].SourceImageSequence[0]
        image.ReferencedSOPClassUID = source.sop_class_uid
        image.ReferencedSOPInstanceUID = frame.sop_instance_uid
        if frame.frame_number is not None:
            image.ReferencedFrameNumber = frame.frame_number

    organisation = dataset.DimensionOrganizationSequence[0].DimensionOrganizationUID
    dataset.DimensionIndexSequence = [
        item(
            DimensionOrganizationUID=organisation,
            DimensionIndexPointer=index,
            FunctionalGroupPointer=group,
        )
        for index, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("TemporalPositionIndex", "FrameContentSequence"),
        )
    ]
    dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [
        item(ReferencedSOPClassUID=source.sop_class_uid, ReferencedSOPInstanceUID=instance)
        for instance in dict.fromkeys(frame.sop_instance_uid for frame in frames)
    ]
    # The first would list only the stand-in, and frames in time are no 3D volume.
    for keyword in ("SourceImageSequence", "DimensionOrganizationType"):
        dataset.pop(keyword, None)
