"""The one-time codes that claim a bot, let a person in or link two accounts. Only digests are stored."""

import hashlib
import re
import secrets

from core.store.people import Code, Purpose
from core.store.transaction import Tx

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # No two of these look alike.
_CODE_LENGTH = 12


def new_code() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(_CODE_LENGTH))


def is_code(text: str) -> bool:
    """Whether the text looks like a code."""
    return bool(re.fullmatch(rf"\W*[{_ALPHABET}]{{{_CODE_LENGTH}}}\W*", text, re.IGNORECASE))


def issue(tx: Tx, code: str, purpose: Purpose, issuer: str, seconds: float) -> None:
    tx.codes.add(Code(digest=_digest(code), purpose=purpose, issuer=issuer, expires_at=tx.now + seconds))


def redeem(tx: Tx, typed: str, *purposes: Purpose) -> Code | None:
    """Uses a code up and returns it, or returns None if it is not good for these purposes now."""
    code = tx.codes.find(_digest(typed))
    if not code or code.purpose not in purposes or code.expires_at <= tx.now:
        return None
    tx.codes.remove(code.digest)
    return code


def _digest(code: str) -> str:
    return hashlib.sha256(re.sub(r"[\W_]", "", code).upper().encode()).hexdigest()
