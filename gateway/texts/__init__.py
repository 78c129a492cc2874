"""The bot's own texts, in each language. Values put into them stay text."""

import re
import tomllib
from functools import cache
from pathlib import Path

from adapters.markdown import escape

LANGUAGES = ("en", "zh")

_HAN = re.compile("[\u3400-\u9fff]")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
_OTHER_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]{2,}")


class Markdown(str):
    """A value that is to keep its formatting."""


@cache
def catalogue(language: str) -> dict[str, str]:
    """Joins the files in the language's folder. A feature may keep its texts in a file of its own."""
    files = sorted(Path(__file__).with_name(language).glob("*.toml"))
    sections = (section for file in files for section in tomllib.loads(file.read_text("utf-8")).items())
    return {f"{name}.{key}": text for name, texts in sections for key, text in texts.items()}


def text(language: str, key: str, /, **values: object) -> Markdown:
    shown = {name: each if isinstance(each, Markdown) else escape(str(each)) for name, each in values.items()}
    return Markdown(catalogue(language)[key].format_map(shown))


def plain(language: str, key: str, /, **values: object) -> str:
    """Returns a text without formatting, for buttons, labels and toasts."""
    return catalogue(language)[key].format_map(values).replace("`", "")


def link(label: str, address: str | None) -> Markdown:
    return Markdown(f"[{escape(label)}]({address})" if address else escape(label))


def block_quote(words: str) -> Markdown:
    return Markdown(words and f"> {escape(words)}")


def shorten(words: str, limit: int) -> str:
    """Returns the words as one line of at most `limit` characters."""
    line = " ".join(words[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def language_of(words: str) -> str | None:
    """Tells the language by the script, and returns None if there are no words to go by."""
    sample = words[:400]
    if any(map(_is_chinese, sample.splitlines())) and not _KANA_OR_HANGUL.search(sample):
        return "zh"
    return "en" if _OTHER_WORD.search(sample) else None


def _is_chinese(line: str) -> bool:
    """Whether a line is mostly Chinese.

    Chinese often holds English terms, and an English question may be about a Chinese word.
    """
    return len(_HAN.findall(line)) >= max(1, len(_OTHER_WORD.findall(line)))
