"""The two ways in which a delivery ends without arriving. Messages never name the patient."""

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from atrio.errors import AtrioError


class DeliveryHeld(AtrioError):  # noqa: N818
    """Trying again cannot help until a person has acted on the message."""


class DeliveryFailed(AtrioError):  # noqa: N818
    """The server is down, busy or silent. Trying again later is safe."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
        """How long the server asked to be left alone."""


def retry_after_s(reply: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0
