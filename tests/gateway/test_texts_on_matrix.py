"""Matrix has no buttons, and its commands begin with `!`, which only those in code spans are given."""

import re

import pytest

from gateway import texts
from tests.declared import COMMANDS


@pytest.mark.parametrize("language", texts.LANGUAGES)
def test_no_text_speaks_of_a_button_or_has_a_command_that_is_not_respelled(language):
    wrong = re.compile(rf"\b(?:[Bb]uttons?|[Pp]ress)\b|按钮|(?<![\w`/])/(?:{'|'.join(COMMANDS)})\b", re.ASCII)
    found = (key for key, text in texts.catalogue(language).items() if wrong.search(text))
    assert [key for key in found if not key.startswith("desk.")] == []  # Those show only in a terminal.
