"""Questions to the operator: at a terminal with line editing, else a line at a time."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from gateway.cli.home import at_a_terminal
from gateway.settings import Settings, sources
from gateway.settings.loading import explain
from gateway.settings.values import tidy

_LISTED = 20


def ask(question: str, *, default: str = "", secret: bool = False, words: Sequence[str] = ()) -> str:
    """Return the answer without spaces and quotes around it. `words` are offered as completions."""
    line = f"{question} [{default}]: " if default else f"{question}: "
    if at_a_terminal():
        from prompt_toolkit import prompt
        from prompt_toolkit.completion import WordCompleter

        completer = WordCompleter(list(words), ignore_case=True, match_middle=True, sentence=True)
        answer = prompt(line, is_password=secret, completer=completer if words else None)
    else:
        answer = input(line)
        print()
    return str(tidy(answer)) or default


def confirm(question: str, *, default: bool) -> bool:
    while True:
        match ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower():
            case "":
                return default
            case "y" | "yes":
                return True
            case "n" | "no":
                return False
        print("Answer y or n.")


def choose(question: str, options: Sequence[str], *, default: str = "", others: bool = False) -> str:
    """Asks until one option is picked.

    The answer is a number, a name or a part of one. With `others`, it may be an unlisted name.
    """
    shown = options[:_LISTED]
    while True:
        for number, option in enumerate(shown, 1):
            print(f"  {number:>2}. {option}")
        if len(options) > _LISTED:
            print(f"  Type a part of a name to search all {len(options)}.")
        answer = ask(question, default=default, words=options[_LISTED:] and options)
        numbered = {str(number): option for number, option in enumerate(shown, 1)}
        named = {option.lower(): option for option in options} | numbered
        if picked := named.get(answer.lower().rstrip(".)")):
            return picked
        matches = [option for option in options if answer.lower() in option.lower()]
        if not answer or answer.isdecimal():
            print("Give one of these numbers or names.")
        elif len(matches) == 1:
            print(f"Taking {matches[0]}.")
            return matches[0]
        elif matches:
            shown = matches[:_LISTED]
            print(f"{len(matches)} names hold that.")
        elif others and confirm("The server doesn't list that. Try it all the same?", default=False):
            return answer
        else:
            shown = get_close_matches(answer, options, _LISTED) or options[:_LISTED]
            print("Give one of these numbers or names.")


def is_overridden(names: tuple[str, ...]) -> bool:
    """Tell the operator if a variable would win over what this step saves."""
    variables = [
        f"{source.spell((name,))} in {source.name}"
        for source in sources.read()
        for name in names
        if source.variables and name in source.values
    ]
    if variables:
        print(f"Set by {', '.join(variables)}. To choose here instead, remove that.")
    return bool(variables)


def ask_setting(setting: str, question: str, *, default: str = "", secret: bool = False) -> Any:
    """Ask until the answer is a valid value for the setting. No answer gives None."""
    while text := ask(question, default=default, secret=secret):
        try:
            return getattr(Settings.model_validate({setting: text}), setting)
        except ValidationError as error:
            print(f"{explain(error.errors()[0])}.")
    return None
