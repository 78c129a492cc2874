"""`python -m tests.pull_picture` records docs/pull-request.svg, with a scripted model and a fake forge."""

import asyncio
import re
import tempfile
import textwrap
from html import escape
from pathlib import Path

from tests.fakes.forges import FakeGitHub
from tests.gateway.features.looking import press
from tests.gitea import story
from tests.rig import OWNER, Rig

ASKED = "/task The cart's total skips the first item"
HEADINGS = ("One message, one tap", "It follows the pull request", "A second tap")
WIDTH, GAP, LINE, CHARACTERS = 300, 16, 18, 40
STYLE = "text{font:13px sans-serif;fill:#1c2733}.on{fill:#fff}.head{font-weight:700;font-size:15px}"


async def record(folder):
    """Returns three columns of messages, each with its text, its buttons and the one that is tapped."""
    (folder / "forge").mkdir()
    async with Rig(folder) as rig, FakeGitHub(folder / "forge") as site:
        repo, settings = await story.prepare(site, folder)
        rig.model.script = story.agent
        await rig.start(**settings)
        await rig.ask("/workspace shop", OWNER, rig.chat.group())
        await rig.ask(ASKED, OWNER, rig.chat.group())

        def shown(*words, tap=""):
            messages = rig.chat.messages(rig.chat.threads[0])[::-1]
            found = [next(each for each in messages if word in each.text) for word in words]
            return [(each.text, list(each.buttons), tap) for each in found]

        async def tap(label):
            messages = rig.chat.messages(rig.chat.threads[0])
            await press(rig, [each for each in messages if label in each.buttons][-1], label)

        first = [(ASKED, [], ""), *shown("Fixed", " → ", tap="Pull request")]
        await tap("Pull request")
        first += shown("follows it")
        await site.job(repo, await site.tip(repo, "refs/pull/1/head"), "failed", story.LOG)
        await rig.pass_time(30)
        await site.job(repo, await site.tip(repo, "refs/pull/1/head"), "passed", "")
        await site.review(repo, 1, "ann", "comment", lines=[("cart.py", 2, story.REMARK)])
        await rig.pass_time(30)
        await site.review(repo, 1, "ann", "approve")
        await rig.pass_time(30)
        second = shown("round 1", "rounded to cents", story.REMARK, "I answered")
        third = [*shown(" → "), *shown("green and approved", tap="Merge")]
        await tap("Merge")
        return first, second, [*third, *shown("is merged into")]


def box(x, y, width, height, fill):
    return f'<rect x="{x:g}" y="{y}" width="{width:g}" height="{height}" rx="9" fill="{fill}"/>'


def column(x, heading, messages):
    parts, y = [f'<text class="head" x="{x + 4}" y="30">{heading}</text>'], 46
    for text, buttons, tapped in messages:
        plain = re.sub(r"\[(.*?)\]\(.*?\)|```\w*|\*\*|\\", lambda found: found[1] or "", text)
        lines = [part for line in plain.splitlines() for part in textwrap.wrap(line, CHARACTERS)]
        parts.append(box(x, y, WIDTH, len(lines) * LINE + 14, "#d5f2c4" if text == ASKED else "#fff"))
        for line in lines:
            parts.append(f'<text x="{x + 12}" y="{(y := y + LINE) + 2}">{escape(line)}</text>')
        y += 18
        for row in (buttons[start : start + 2] for start in range(0, len(buttons), 2)):
            for number, label in enumerate(row):
                left, width = x + number * (WIDTH + 4) / 2, (WIDTH + 4) / len(row) - 4
                fill, style = ("#2272c8", "on") if label == tapped else ("#c9d8e6", "off")
                place = f'x="{left + width / 2:g}" y="{y + 17}" text-anchor="middle"'
                parts += [
                    box(left, y, width, 26, fill),
                    f'<text class="{style}" {place}>{escape(label)}</text>',
                ]
            y += 30
        y += 8
    return "\n".join(parts), y


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        recorded = zip(HEADINGS, asyncio.run(record(Path(name))), strict=True)
    drawn = [column(GAP + number * (WIDTH + GAP), *each) for number, each in enumerate(recorded)]
    size = GAP + 3 * (WIDTH + GAP), max(height for _, height in drawn) + 4
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size[0]} {size[1]}"><style>{STYLE}</style>'
    body = "\n".join([head, box(0, 0, *size, "#e8eff5"), *(text for text, _ in drawn), "</svg>\n"])
    Path("docs/pull-request.svg").write_text(body, encoding="utf-8")
