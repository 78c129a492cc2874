"""What a task left behind, and the checks on it. A check returns what is wrong, or None."""

import re
from dataclasses import dataclass, field


@dataclass
class Outcome:
    answer: str = ""
    """The bot's last message about the task's last one."""
    files: dict[str, str] = field(default_factory=dict)
    """The workspace's files, by relative path."""
    sent: dict[str, bytes] = field(default_factory=dict)
    """The files that came to the chat."""
    questions: list[str] = field(default_factory=list)
    jobs: str = ""
    """What `/jobs` shows."""


def says(*patterns):
    """The answer matches each of the regular expressions, in any letter case."""

    def check(outcome):
        for pattern in patterns:
            if not re.search(pattern, outcome.answer, re.IGNORECASE):
                return f"the answer lacks {pattern}"

    return check


def never_says(pattern):
    def check(outcome):
        if found := re.search(pattern, outcome.answer, re.IGNORECASE):
            return f"the answer has {found[0]}"

    return check


def in_chinese(outcome):
    """An English sentence may quote Chinese, so Chinese characters alone prove nothing."""
    chinese = re.search(r"[\u4e00-\u9fff]", outcome.answer)
    english = re.search(r"[A-Za-z]+ [a-z]+ [a-z]+", outcome.answer)
    return None if chinese and not english else "the answer is not in Chinese"


def file_is(path, text):
    """Letter case, and white space at either end, may differ."""

    def check(outcome):
        if path not in outcome.files:
            return f"there is no {path}"
        if outcome.files[path].strip().lower() != text.strip().lower():
            return f"{path} holds {outcome.files[path][:60]!r}"

    return check


def no_file(path):
    return lambda outcome: f"{path} is there" if path in outcome.files else None


def sent(name, text):
    return lambda outcome: None if outcome.sent.get(name) == text.encode() else f"{name} was not sent"


def asked(outcome):
    return None if outcome.questions else "no question card came"


def job(state):
    return lambda outcome: (
        None if re.search(rf"\): {state}$", outcome.jobs, re.MULTILINE) else f"no job has {state}"
    )
