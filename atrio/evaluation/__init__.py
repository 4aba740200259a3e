"""Scoring Atrio against labelled or signed cases."""
