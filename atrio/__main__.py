"""`python -m atrio`."""

from atrio.cli import main

main(prog_name="atrio")
