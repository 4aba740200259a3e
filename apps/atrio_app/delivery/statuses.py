"""DICOM's failure statuses, which STOW-RS and C-STORE share."""

from fhir_export import DeliveryFailed, DeliveryHeld

_OUT_OF_RESOURCES = range(0xA700, 0xA800)


def refusal(who: str, status: int) -> DeliveryFailed | DeliveryHeld:
    message = f"The {who} refused an object, with DICOM status {status:04X}."
    return DeliveryFailed(message) if status in _OUT_OF_RESOURCES else DeliveryHeld(message)
