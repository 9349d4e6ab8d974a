import re

from cortexmap.cli.commands import app
from typer.testing import CliRunner


def help_of(*words):
    done = CliRunner().invoke(app, [*words, "--help"], terminal_width=80)
    assert done.exit_code == 0
    return done.output


def test_numbers_are_shown_as_numbers_and_flags_as_flags():
    text = help_of("simulate", "swindale")
    assert re.search(r"--size N +Units .* Default: 128\.", text)
    assert re.search(r"--coupling NUMBER ", text)
    assert re.search(r"--force +Replace the output if it exists\.\n", text)


def test_no_name_is_cut_and_no_type_is_shown_at_80_columns():
    text = help_of("import")
    assert "--spatial-frequency TEXT" in text and "--angles degrees|radians|turns" in text
    assert not re.search(r"…|<\w+>|list\[", text)
    assert max(map(len, text.splitlines())) <= 80
