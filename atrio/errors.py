"""The one exception that users see."""


class AtrioError(ValueError):
    """Input that Atrio refuses. The message names the cause and the remedy, never the patient."""
