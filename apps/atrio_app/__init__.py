"""Atrio's server: a MONAI Label app with a case store, a review API and a delivery outbox."""
