"""The HTTP API of docs/api.md. Nothing here imports MONAI Label or torch."""
