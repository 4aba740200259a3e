"""Training with MONAI and PyTorch. Nothing that measures a study imports this."""
