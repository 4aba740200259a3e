"""Holds the script that Orthanc runs. Only Orthanc can import it."""
