"""What makes the server a MONAI Label app: its datastore, inferers and routes."""

from atrio_app.label import compatibility as compatibility
