"""SMART Backend Services: a signed assertion in exchange for a short-lived access token."""

import time
from uuid import uuid4

import jwt
import requests
from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

from fhir_export.errors import DeliveryFailed, DeliveryHeld
from fhir_export.settings import FhirSettings, SmartSettings, is_confidential

# The limit is five minutes ahead of the server's clock, which may be behind ours.
_ASSERTION_LIFE_S = 240
_WRITTEN = {
    "transaction": ("Observation", "DiagnosticReport", "ImagingStudy", "Device", "Provenance"),
    "observations": ("Observation",),
}


def access_token(settings: FhirSettings, smart: SmartSettings) -> str:
    """A new token. It outlives one delivery, so none is kept and none can be stale."""
    url = str(smart.token_url or _discover(settings))
    if not is_confidential(url):
        raise DeliveryHeld("The EHR's token endpoint must begin with https://.")
    needed = [f"system/{t}.{right}" for t in _WRITTEN[settings.mode] for right in ("read", "write")]
    oauth = BackendApplicationClient(smart.client_id)
    form = oauth.prepare_request_body(
        scope=smart.scope or ["system/Patient.read", *needed],
        client_assertion_type="urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        client_assertion=_assertion(smart, url),
    )
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    reply = requests.post(url, data=form, headers=headers, **settings.transport)
    try:
        # A new client, since the first would refuse a token whose scopes are spelt differently.
        granted = BackendApplicationClient(smart.client_id).parse_request_body_response(reply.text)
    except OAuth2Error as error:
        raise DeliveryFailed(
            f"The EHR gave no access token ({reply.status_code}, {error.error}). "
            "Check [fhir.smart] and this machine's clock."
        ) from None
    return str(granted["access_token"])


def _discover(settings: FhirSettings) -> str:
    url = f"{settings.base}/.well-known/smart-configuration"
    reply = requests.get(url, headers={"Accept": "application/json"}, **settings.transport)
    try:
        return str(reply.json()["token_endpoint"])
    except (ValueError, KeyError, TypeError):
        raise DeliveryFailed(
            f"The FHIR server names no token endpoint ({reply.status_code}). "
            "If it never does, set token_url in [fhir.smart]."
        ) from None


def _assertion(smart: SmartSettings, audience: str) -> str:
    claims = {
        "iss": smart.client_id,
        "sub": smart.client_id,
        "aud": audience,
        "exp": int(time.time()) + _ASSERTION_LIFE_S,
        "jti": uuid4().hex,
    }
    try:
        key = smart.private_key_file.read_bytes()
        return jwt.encode(claims, key, smart.algorithm, headers={"kid": smart.key_id})
    except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError):
        raise DeliveryHeld(
            f"private_key_file in [fhir.smart] is not an unencrypted PEM private key "
            f"for {smart.algorithm}."
        ) from None
