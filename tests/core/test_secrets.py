import json
from urllib.parse import quote

import pytest

from core.support.secrets import Redactor

SECRET = '123:a/b"c.*d+é'


@pytest.mark.parametrize(
    "spelling", [SECRET, quote(SECRET, safe=""), quote(SECRET), json.dumps(SECRET)[1:-1]]
)
def test_each_spelling_is_masked_every_time(spelling):
    assert Redactor([SECRET])(f"/bot{spelling}/x {spelling}") == "/bot[redacted]/x [redacted]"


def test_a_secret_that_begins_with_another_is_masked_whole():
    assert Redactor(["sk-12345678", "sk-12345678-tail"])("sk-12345678-tail") == "[redacted]"


@pytest.mark.parametrize("secrets", [[], [""], ["ollama", "true"], ["........"]])
def test_ordinary_text_is_left_alone(secrets):
    assert Redactor(secrets)("it is true that ollama runs") == "it is true that ollama runs"
