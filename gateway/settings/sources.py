"""Reads the environment, `.env` and `config.toml`, each into the values that it gives."""

import io
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from dotenv.parser import parse_stream
from pydantic_settings import DotEnvSettingsSource, EnvSettingsSource

from gateway.settings.schema import Settings
from gateway.settings.values import spelt, tidy

PREFIX = "sidegate_"
_NAME = re.compile(r"[\w.-]+")


@dataclass(frozen=True, slots=True)
class SettingsSource:
    name: str
    values: dict[str, Any]
    """The keys are the settings' names. Unknown names are kept, and blank values are not."""
    variables: bool = True
    faults: tuple[str, ...] = ()
    """Each fault says why some or all of the source could not be read."""

    def spell(self, path: tuple[str, ...]) -> str:
        """Spell a setting's name as this source writes it."""
        if self.variables and path == ("deepseek_api_key",):
            return "DEEPSEEK_API_KEY"
        return (PREFIX + "__".join(path)).upper() if self.variables else ".".join(path)


def config_file() -> Path:
    return platformdirs.user_config_path("sidegate") / "config.toml"


def files() -> list[Path]:
    """Returns the paths that settings are read from, whether or not the files exist."""
    return [Path(".env").absolute(), config_file()]


def read() -> list[SettingsSource]:
    """Read the sources. An earlier one wins over a later one."""
    sources = [SettingsSource("the environment", _variables(EnvSettingsSource(Settings)))]
    for path, reader in zip(files(), (_dotenv, _toml), strict=True):
        try:
            if path.is_file():  # A virtual environment is often a folder named .env.
                sources.append(reader(path, path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            sources.append(
                SettingsSource(str(path), {}, faults=(f"{error.strerror}. Let this user read it",))
            )
        except UnicodeDecodeError:
            sources.append(SettingsSource(str(path), {}, faults=("Is not UTF-8 text. Save it as UTF-8",)))
    return sources


def _variables(source: EnvSettingsSource) -> dict[str, Any]:
    given = {name: value for name, value in source.env_vars.items() if value and tidy(value)}
    # A malformed name may have a key pasted into it, which no message may repeat.
    given = {name: value for name, value in given.items() if _NAME.fullmatch(name)}
    source.env_vars = given
    values: dict[str, Any] = {
        name.removeprefix(PREFIX): value
        for name, value in given.items()
        if name == "deepseek_api_key" or name.startswith(PREFIX)
    }
    # The library gathers the parts of tables, but passes over names that it doesn't know.
    tables = {
        name: table for name, table in EnvSettingsSource.__call__(source).items() if isinstance(table, dict)
    }
    return {name: value for name, value in values.items() if name.partition("__")[0] not in tables} | tables


def _dotenv(path: Path, text: str) -> SettingsSource:
    source = DotEnvSettingsSource(Settings, env_file=path, env_file_encoding="utf-8-sig")
    return SettingsSource(str(path), _variables(source), faults=tuple(_broken_lines(text)))


def _broken_lines(text: str) -> Iterator[str]:
    """Names each broken line of Sidegate's in `.env`.

    The library skips broken lines, which would leave a setting silently unset.
    """
    for line in parse_stream(io.StringIO(text)):
        written, number = line.original
        broken = line.error or (line.key and (line.value is None or not _NAME.fullmatch(line.key)))
        if broken and any(name in written.lower() for name in (PREFIX, "deepseek_api_key")):
            number += written[: -len(written.lstrip())].count("\n")
            yield f"Line {number} should be NAME=value, with any quotes closed"


def _toml(path: Path, text: str) -> SettingsSource:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "Write model = \"name\", with plain spaces and straight quotes ('single' around backslashes)"
        return SettingsSource(str(path), {}, False, (f"Is not valid TOML: {error}. {hint}",))
    values: dict[str, Any] = {}
    faults = []
    for key, value in table.items():
        name = setting_named(key)
        if name in values:
            faults.append(f"Sets {name} twice, in two spellings. Remove one")
        if tidy(value) != "":
            values[name] = value
    return SettingsSource(str(path), values, False, tuple(faults))


def setting_named(key: str) -> str:
    """Name the setting that a key of `config.toml` stands for."""
    return spelt(key.lower().removeprefix(PREFIX), Settings.model_fields)
