import json

import jwt
import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from pydantic import ValidationError

from atrio.cli import main
from fhir_export import DeliveryFailed, DeliveryHeld, FhirSettings
from tests.fhir_export.example import amended


def registered(gateway, folder, algorithm):
    elliptic = algorithm == "ES384"
    key = (
        ec.generate_private_key(ec.SECP384R1())
        if elliptic
        else rsa.generate_private_key(65537, 2048)
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (file := folder / "key.pem").write_bytes(pem)
    gateway.tokens = set()
    gateway.clients["atrio", "key-1"] = key.public_key()
    return {
        "client_id": "atrio",
        "key_id": "key-1",
        "private_key_file": file,
        "algorithm": algorithm,
    }


def test_a_bearer_token_is_sent(medplum, gateway, send, signed, patient):
    gateway.tokens = {"right"}
    with pytest.raises(DeliveryFailed, match="credentials"):
        send(signed, token="wrong")
    send(signed, token="right")
    assert len(medplum.observations(patient)) == 3


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
def test_smart_backend_services(medplum, gateway, send, signed, patient, tmp_path, algorithm):
    smart = registered(gateway, tmp_path, algorithm)
    send(signed, smart=smart)
    gateway.tokens = set()
    send(amended(signed), smart=smart)
    assert medplum.observations(patient)["lav-max"]["status"] == "amended"
    assert [scope for scope in gateway.scopes if "Patient" in scope] == ["system/Patient.read"]


@pytest.mark.parametrize(
    ("capabilities", "scopes"),
    [
        (["permission-v2"], "Patient.rs Observation.crus"),
        (["permission-v1", "permission-v2"], "Patient.read Observation.read Observation.write"),
    ],
)
def test_scopes_are_spelt_as_the_server_knows_them(
    gateway, send, signed, patient, tmp_path, capabilities, scopes
):
    gateway.capabilities = capabilities
    send(signed, smart=registered(gateway, tmp_path, "ES384"), mode="observations")
    assert gateway.scopes == [f"system/{scope}" for scope in scopes.split()]


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
def test_the_printed_key_set_is_public_and_lets_the_ehr_know_us(
    medplum, gateway, send, signed, patient, tmp_path, algorithm
):
    smart = registered(gateway, tmp_path, algorithm)
    lines = ["[fhir.smart]", *(f'{key} = "{value}"' for key, value in smart.items())]
    (tmp_path / "atrio.toml").write_text("\n".join(lines))
    [key] = json.loads(CliRunner().invoke(main, ["jwks", "--state", str(tmp_path)]).stdout)["keys"]
    assert "d" not in key
    gateway.clients = {("atrio", key["kid"]): jwt.PyJWK(key).key}
    send(signed, smart=smart)
    assert len(medplum.observations(patient)) == 3


def test_a_key_that_is_refused_or_unusable_is_named(gateway, send, signed, tmp_path):
    smart = registered(gateway, tmp_path, "ES384")
    with pytest.raises(DeliveryFailed, match="invalid_client"):
        send(signed, smart=smart | {"key_id": "another"})
    with pytest.raises(DeliveryHeld, match="private key for RS384"):
        send(signed, smart=smart | {"algorithm": "RS384"})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"url": "http://ehr.example/fhir", "token": "secret"}, "https://"),
        ({"url": "https://me:secret@ehr.example/fhir"}, "no login"),
        ({"time_zone": "Zurich"}, "time_zone"),
        ({"patient_identifier_system": "MRN"}, "patient_identifier_system"),
        ({"extra_codes": {"lavi": []}}, "lavi-max"),
    ],
)
def test_settings_that_are_unsafe_or_mistyped_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        FhirSettings(**settings)
    assert "secret" not in str(caught.value)
