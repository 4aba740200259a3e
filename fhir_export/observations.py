"""Which figures a signature states, and what an Observation says of each."""

from atrio.results import BsaFormula, LengthConstruction, LengthRule, Method, SignedResult
from fhir_export.codes import (
    CODE_SYSTEM,
    CONCEPTS,
    DICOM,
    HL7,
    LOINC,
    SNOMED,
    UCUM,
    Json,
    Quantity,
    coded,
    coding,
)
from fhir_export.settings import FhirSettings

_BSA_FORMULAE = {
    BsaFormula.MOSTELLER: ("122244", "Mosteller"),
    BsaFormula.DU_BOIS: ("122241", "Du Bois"),
}
_LENGTHS = {
    LengthConstruction.CENTRE_OF_MASS: "through the centre of mass",
    LengthConstruction.PERPENDICULAR: "perpendicular to the hinge line",
}
_RULES = {LengthRule.SHORTER: "the shorter", LengthRule.MEAN: "the mean"}
_STRAINS = (Quantity.RESERVOIR_STRAIN, Quantity.CONDUIT_STRAIN, Quantity.BOOSTER_STRAIN)


def figures(signed: SignedResult) -> dict[Quantity, float]:
    measurement, function = signed.measurement, signed.measurement.function
    values = {
        Quantity.LAVI_MAX: measurement.lavi_max_ml_m2,
        Quantity.LAV_MAX: measurement.lav_max_ml,
        Quantity.BSA: measurement.bsa_m2,
    }
    if function and signed.function_confirmed:
        values |= {
            Quantity.LAV_MIN: function.lav_min_ml,
            Quantity.LAV_PRE_A: function.lav_pre_a_ml,
            Quantity.TOTAL_EMPTYING: function.total_emptying_percent,
            Quantity.PASSIVE_EMPTYING: function.passive_emptying_percent,
            Quantity.ACTIVE_EMPTYING: function.active_emptying_percent,
            Quantity.RESERVOIR_STRAIN: function.reservoir_strain_percent,
            Quantity.CONDUIT_STRAIN: function.conduit_strain_percent,
            Quantity.BOOSTER_STRAIN: function.booster_strain_percent,
        }
    return {
        quantity: round(float(value), CONCEPTS[quantity].decimals)
        for quantity, value in values.items()
        if value is not None
    }


def observation_elements(
    quantity: Quantity, value: float | None, signed: SignedResult, settings: FhirSettings
) -> Json:
    """The elements that differ from one Observation of a study to the next."""
    concept = CONCEPTS[quantity]
    codings = [coding(CODE_SYSTEM, quantity.value, concept.display)]
    site = coded(SNOMED, "82471001", "Left atrial structure")
    notes = [f"Acknowledged warning: {warning.message}" for warning in signed.warnings]
    if quantity is Quantity.BSA:
        codings += [coding(LOINC, "8277-6"), coding(LOINC, "3140-1")]
        site = coded(SNOMED, "38266002", "Entire body as a whole")
        body = signed.delineation.body
        notes = [f"From {body.height_cm:g} cm and {body.weight_kg:g} kg."] if value else []
    codings += [each.model_dump() for each in settings.extra_codes.get(quantity, ())]
    amount = {"value": value, "unit": concept.unit, "system": UCUM, "code": concept.unit}
    return {
        "category": [coded(f"{HL7}/observation-category", settings.category)],
        "code": {"coding": codings, "text": concept.display},
        "valueQuantity": None if value is None else amount,
        "bodySite": site,
        "method": _method(quantity, signed.delineation.method),
        "note": [{"text": text} for text in [*notes, *remarks(signed)]],
    }


def remarks(signed: SignedResult) -> list[str]:
    reason = [f"Reason for the change: {signed.reason}"] if signed.reason.strip() else []
    return [*reason, "Measured with Atrio: research use, not a medical device."]


def _method(quantity: Quantity, method: Method) -> Json:
    formula_code, formula = _BSA_FORMULAE[method.bsa_formula]
    if quantity is Quantity.BSA:
        return coded(DICOM, formula_code) | {"text": formula}
    if quantity in _STRAINS:
        return {"text": "Long-axis strain on two- and four-chamber MR cines"}
    text = (
        f"Biplane area-length on MR cines, with {_RULES[method.length_rule]} of the two lengths "
        f"{_LENGTHS[method.length_construction]}"
    )
    if quantity is Quantity.LAVI_MAX:
        text += f", indexed to body surface area by {formula}"
    return coded(DICOM, "125204", "Area-length biplane") | {"text": text}
