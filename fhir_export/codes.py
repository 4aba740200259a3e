"""What Atrio reports, in its own CodeSystem.

LOINC's codes for left atrial size name ultrasound as their method. With them, MR values would
join the echo trend, whose limits are far lower.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Json = dict[str, Any]

_ROOT = "urn:oid:2.25.57736748494817549555274031837692351395"
CODE_SYSTEM = f"{_ROOT}.1"
IDENTIFIER_SYSTEM = f"{_ROOT}.2"
SIGNATURE_TAGS = f"{_ROOT}.3"

SNOMED = "http://snomed.info/sct"
LOINC = "http://loinc.org"
DICOM = "http://dicom.nema.org/resources/ontology/DCM"
UCUM = "http://unitsofmeasure.org"
HL7 = "http://terminology.hl7.org/CodeSystem"


class Quantity(StrEnum):
    LAVI_MAX = "lavi-max"
    LAV_MAX = "lav-max"
    BSA = "bsa"
    LAV_MIN = "lav-min"
    LAV_PRE_A = "lav-pre-a"
    TOTAL_EMPTYING = "la-total-emptying-fraction"
    PASSIVE_EMPTYING = "la-passive-emptying-fraction"
    ACTIVE_EMPTYING = "la-active-emptying-fraction"
    RESERVOIR_STRAIN = "la-reservoir-strain"
    CONDUIT_STRAIN = "la-conduit-strain"
    BOOSTER_STRAIN = "la-booster-strain"
    VOLUME_3D = "lav-3d"
    INDEX_3D = "lavi-3d"
    STACK_MAX = "lav-max-stack"
    STACK_INDEX = "lavi-max-stack"
    STACK_MIN = "lav-min-stack"
    STACK_EMPTYING = "la-total-emptying-fraction-stack"


@dataclass(frozen=True)
class Concept:
    display: str
    unit: str
    """A UCUM code."""
    definition: str
    decimals: int = 1


CONCEPTS = {
    Quantity.LAVI_MAX: Concept(
        "Left atrial maximum volume index by MR",
        "mL/m2",
        "The left atrial maximum volume divided by body surface area.",
    ),
    Quantity.LAV_MAX: Concept(
        "Left atrial maximum volume by MR",
        "mL",
        "The biplane area-length volume at ventricular end-systole, from two- and four-chamber "
        "cines, without the pulmonary veins and the appendage.",
    ),
    Quantity.BSA: Concept(
        "Body surface area",
        "m2",
        "The area, derived from height and weight, by which the volume was indexed.",
        decimals=2,
    ),
    Quantity.LAV_MIN: Concept(
        "Left atrial minimum volume by MR", "mL", "The smallest biplane volume in the cycle."
    ),
    Quantity.LAV_PRE_A: Concept(
        "Left atrial pre-contraction volume by MR",
        "mL",
        "The biplane volume just before the atrium contracts.",
    ),
    Quantity.TOTAL_EMPTYING: Concept(
        "Left atrial total emptying fraction by MR", "%", "(maximum - minimum) / maximum volume."
    ),
    Quantity.PASSIVE_EMPTYING: Concept(
        "Left atrial passive emptying fraction by MR",
        "%",
        "(maximum - pre-contraction) / maximum volume.",
    ),
    Quantity.ACTIVE_EMPTYING: Concept(
        "Left atrial active emptying fraction by MR",
        "%",
        "(pre-contraction - minimum) / pre-contraction volume.",
    ),
    Quantity.RESERVOIR_STRAIN: Concept(
        "Left atrial reservoir long-axis strain by MR",
        "%",
        "The lengthening from the mitral hinges to the posterior wall as the atrium fills, "
        "relative to end-diastole.",
    ),
    Quantity.CONDUIT_STRAIN: Concept(
        "Left atrial conduit long-axis strain by MR",
        "%",
        "The part of the reservoir strain that is lost before the atrium contracts.",
    ),
    Quantity.BOOSTER_STRAIN: Concept(
        "Left atrial booster long-axis strain by MR",
        "%",
        "The part of the reservoir strain that is lost as the atrium contracts.",
    ),
    Quantity.VOLUME_3D: Concept(
        "Left atrial volume with vein stubs by 3D MR",
        "mL",
        "The volume of a mask on a 3D late-gadolinium or bright-blood scan, at the one moment of "
        "the heartbeat that the scan shows. It includes stubs of the pulmonary veins, so biplane "
        "reference ranges do not apply.",
    ),
    Quantity.INDEX_3D: Concept(
        "Left atrial volume index with vein stubs by 3D MR",
        "mL/m2",
        "The volume by 3D MR divided by body surface area.",
    ),
    Quantity.STACK_MAX: Concept(
        "Left atrial maximum volume with vein stubs by MR cine stack",
        "mL",
        "The sum of the slice areas times the distance between slices, in the largest phase of a "
        "stack of cines. It includes stubs of the pulmonary veins, so biplane reference ranges do "
        "not apply.",
    ),
    Quantity.STACK_INDEX: Concept(
        "Left atrial maximum volume index with vein stubs by MR cine stack",
        "mL/m2",
        "The maximum volume by cine stack divided by body surface area.",
    ),
    Quantity.STACK_MIN: Concept(
        "Left atrial minimum volume with vein stubs by MR cine stack",
        "mL",
        "The smallest volume by cine stack in the cycle.",
    ),
    Quantity.STACK_EMPTYING: Concept(
        "Left atrial total emptying fraction by MR cine stack",
        "%",
        "(maximum - minimum) / maximum volume, both by cine stack.",
    ),
}


def coding(system: str, code: str, display: str | None = None) -> Json:
    return {"system": system, "code": code, **({"display": display} if display else {})}


def coded(system: str, code: str, display: str | None = None) -> Json:
    """A CodeableConcept with one coding."""
    return {"coding": [coding(system, code, display)]}


def code_system() -> Json:
    return {
        "resourceType": "CodeSystem",
        "url": CODE_SYSTEM,
        "version": "1",
        "name": "AtrioMeasurements",
        "title": "Atrio's measurements of the left atrium on cardiac MR",
        "status": "active",
        "caseSensitive": True,
        "content": "complete",
        "count": len(CONCEPTS),
        "property": [{"code": "unit", "description": "The UCUM unit", "type": "code"}],
        "concept": [
            {
                "code": quantity.value,
                "display": concept.display,
                "definition": concept.definition,
                "property": [{"code": "unit", "valueCode": concept.unit}],
            }
            for quantity, concept in CONCEPTS.items()
        ],
    }
