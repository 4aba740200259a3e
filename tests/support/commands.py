from click.testing import CliRunner

from atrio.cli import main


def atrio(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))
