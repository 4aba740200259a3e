"""The `[fhir]` table of the configuration."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from fhir_export.codes import Quantity


def _beside_configuration(path: object, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("state", ""), Path(str(path)).expanduser())


File = Annotated[FilePath, BeforeValidator(_beside_configuration)]
Uri = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$")]


class _Table(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True
    )


class SiteCoding(_Table):
    system: Uri
    code: str = Field(min_length=1)
    display: str | None = Field(default=None, min_length=1)


class SmartSettings(_Table):
    """What the EHR issued when Atrio was registered as a SMART backend service."""

    client_id: str
    private_key_file: File
    key_id: str
    algorithm: Literal["RS384", "ES384"] = "RS384"
    scope: str | None = None
    """By default, just what the delivery mode needs."""
    token_url: HttpUrl | None = None
    """By default, the one that the server's `.well-known/smart-configuration` names."""


class FhirSettings(_Table):
    url: HttpUrl | None = None
    """The server's base. Without one, bundles are written to a folder."""
    mode: Literal["transaction", "observations"] = "transaction"
    patient_identifier_system: Uri | None = None
    """For images that name no IssuerOfPatientID."""
    issuers: dict[str, Uri] = {}
    """The identifier system for each IssuerOfPatientID."""
    practitioner_identifier_system: Uri | None = None
    accession_identifier_system: Uri | None = None
    time_zone: ZoneInfo | None = None
    """Where the scanners stand. By default, this machine's."""
    category: Literal["imaging", "vital-signs", "laboratory", "exam", "procedure"] = "imaging"
    extra_codes: dict[Quantity, tuple[SiteCoding, ...]] = {}
    token: SecretStr | None = None
    smart: SmartSettings | None = None
    ca_file: File | None = None
    timeout_s: float = Field(default=30, gt=0, le=600)

    @model_validator(mode="after")
    def _protect_credentials(self) -> Self:
        if self.token and self.smart:
            raise ValueError("set either token or smart, not both")
        if self.url and (self.url.username or self.url.query):
            raise ValueError("url must be the server's base alone, with no login or query")
        if self.url and (self.token or self.smart) and not is_confidential(str(self.url)):
            raise ValueError("url must begin with https://, since credentials are sent to it")
        return self

    @property
    def base(self) -> str:
        return str(self.url).rstrip("/")

    @property
    def transport(self) -> dict[str, Any]:
        """Options for every request. A redirect would turn a write into a read, or leak a token."""
        verify = str(self.ca_file) if self.ca_file else True
        return {"timeout": self.timeout_s, "verify": verify, "allow_redirects": False}


def is_confidential(url: str) -> bool:
    """Whether what is sent to `url` is encrypted or stays on this machine."""
    parts = urlsplit(url)
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        return ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
