"""Adapting the models to a site: choosing cases, keeping labels, training, and model versions."""
