"""Every command, flag and choice of the release is still there. flags.json lists them."""

import json
import re
from pathlib import Path

import pytest

from helpers import attncheck

RELEASED = json.loads((Path(__file__).parent / "flags.json").read_text())


def flags_in(help_text):
    """Each spelling of each flag, with the words that its value may be or stand for."""
    flags = {}
    for spellings, value in re.findall(r"^  (-\S+) ?(\S*)", help_text, flags=re.MULTILINE):
        choices = [choice for choice in value.split(":")[0].split("|") if choice]
        flags |= dict.fromkeys(spellings.split(","), choices)
    return flags


@pytest.mark.parametrize("command", RELEASED)
def test_a_command_keeps_its_flags(command):
    outcome = attncheck(*command.split(), "--help")
    assert outcome.status == 0
    now = flags_in(outcome.out)
    for flag, choices in RELEASED[command].items():
        assert set(choices) <= set(now[flag]), flag
        assert bool(choices) == bool(now[flag]), f"{flag} must take a value as it did"
