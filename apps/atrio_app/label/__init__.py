"""What makes the server a MONAI Label app: its datastore, tasks and routes."""

from atrio_app.label import compatibility as compatibility
