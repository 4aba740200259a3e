"""Running Orthanc and the app together on one machine, and checking an installation."""
