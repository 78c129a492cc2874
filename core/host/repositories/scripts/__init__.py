"""The shell scripts of this folder, which read their values from variables."""

from functools import cache
from pathlib import Path
from shlex import quote


def script(*names: str, **values: object) -> str:
    """Returns one program, which sets the variables and then runs the scripts in order."""
    settings = "".join(f"{name}={quote(str(value))}\n" for name, value in values.items())
    return "\n".join([f"#!/bin/sh\n{settings}", *map(_read, names)])


@cache
def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
