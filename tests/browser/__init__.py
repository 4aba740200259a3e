"""The review as a clinician does it: real mouse and keys in Chromium, against the real stack."""
