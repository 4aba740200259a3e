"""Fetching and measuring studies, in processes whose death the server survives."""
