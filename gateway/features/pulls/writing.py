"""What Sidegate writes on a forge. It comes from commits and the agent, so it mentions nobody."""

import re
import secrets
from collections.abc import Sequence

from core.forges.types import Repository
from core.git.remotes import Remote
from core.host.repositories.positions import BRANCHES

_MENTION = re.compile(r"(?<![A-Za-z0-9])(?:@|&#0*64;|&#[xX]0*40;|&commat;)(?=[\w&\\])")
_CODE = ("fence", "code_block", "code_inline")
_SUMMARY = re.compile(r"(?im)^#{1,6} +(?:summary|description|what|changes|overview|描述|说明|概述).*$")
_TEMPLATE_CHARACTERS = 20_000


def without_mentions(text: str) -> str:
    """Defuses the mentions in a text. Code is left as it is, since no forge finds a mention there."""
    from markdown_it import MarkdownIt

    mark = secrets.token_hex(8)  # The parser tells no positions, so each mention carries its own.
    blocks = MarkdownIt().enable("table").parse(_MENTION.sub(lambda at: f"{at[0]}{mark}{at.end()}x", text))
    code = [
        each.content for block in blocks for each in (block, *(block.children or ())) if each.type in _CODE
    ]
    in_code = set(re.findall(rf"{mark}(\d+)", " ".join(code)))
    return _MENTION.sub(lambda at: at[0] if str(at.end()) in in_code else f"{at[0]}\u2060", text)


async def template(remote: Remote, repository: Repository, base: str) -> str:
    """Reads the base's template, as the forge's own page would."""
    paths = await remote.copy("ls-tree", "-r", "-z", "--name-only", ref := BRANCHES + base)
    if not (path := repository.template(paths.split("\0"))):
        return ""
    text = (await remote.copy("cat-file", "blob", f"{ref}:{path}")).encode(errors="replace").decode()
    return re.sub(r"(?s)\A---\r?\n.*?\n---\r?\n", "", text)[:_TEMPLATE_CHARACTERS].strip()


def describe(task_title: str, messages: Sequence[str], template: str) -> tuple[str, str]:
    """Returns a title and a description. The commits' messages go under the template's summary, or on top."""
    commits = [(subject, body.strip()) for subject, _, body in (each.partition("\n") for each in messages)]
    if len(commits) == 1:
        title, summary = commits[0][0], commits[0][1] or commits[0][0]
    else:
        title = commits[0][0] if commits else task_title
        items = (
            f"- {subject}" + re.sub(r"(?m)^(?=.)", "  ", f"\n\n{body}").rstrip() for subject, body in commits
        )
        summary = "\n".join(items)
    summary, heading = without_mentions(summary), _SUMMARY.search(template)
    end = heading.end() if heading else 0
    parts = (template[:end].strip(), summary, template[end:].strip())
    return without_mentions(title), "\n\n".join(filter(None, parts))
