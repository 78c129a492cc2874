"""Which files a call plainly writes."""

import pytest

from core.engine import claims


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("echo a > f; echo b >>'g h' 2>&1", ["f", "g h"]),
        ("pytest app.py && cat notes.txt < input; sed -n 1p app.py", []),
        ("cd src && (umask 077; sed -i s/a/b/ *.py)", ["src/*.py", "src/s/a/b"]),
        ("cat > ./f <<'EOF'\nit's > no\nEOF\ntouch g", ["f", "g"]),
        ("mv .env keep/ 2>/dev/null", ["/dev/null", "keep", "keep/.env"]),
        ("make | tee log; echo 'open", ["log"]),
        ("<<A " * 25_000, []),
    ],
    ids=range(7),
)
def test_a_command_claims_only_what_it_plainly_writes(command, paths):
    assert list(claims.of_command(command).paths) == paths


@pytest.mark.parametrize(
    "arguments", ["", "[]", '{"file_path": 1}', '{"file_path": "\\ud83d"}', "[" * 100_000], ids=range(5)
)
def test_bad_arguments_claim_nothing(arguments):
    assert claims.of_call("write", arguments).paths == ()
