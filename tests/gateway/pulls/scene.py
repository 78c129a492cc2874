"""A task in a repository, whose commits the test makes itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.fakes.forges.site import OWNER as TEAM
from tests.fakes.forges.site import git
from tests.gateway.features.looking import press, screen
from tests.rig import OWNER

FILES = {"a.txt": "one\n", ".github/pull_request_template.md": "## Summary\n\n## Checklist\n- [ ] Tested\n"}


async def commit(folder, files, message="Fix the total"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    await git(folder, "add", "-A")
    await git(folder, "commit", "-qm", message)
    return await git(folder, "rev-parse", "HEAD")


def pointer(name, size):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {size}\n"


@dataclass
class Scene:
    rig: Any
    site: Any
    repo: str
    shop: Path
    thread: Any
    folder: Path
    person: int
    head: str = ""

    @property
    def branch(self):
        return f"sidegate/{self.folder.name}"

    @property
    def messages(self):
        return self.rig.chat.messages(self.thread)

    @property
    def shown(self):
        return screen(self.messages)

    @property
    def card(self):
        (card,) = (each for each in self.messages if " → " in each.text.partition("\n")[0])
        return card

    @property
    def told(self):
        return self.rig.model.requests[-1].last

    async def say(self, text, person=None, **options):
        return screen(await self.rig.ask(text, person or self.person, self.thread, **options))

    async def press(self, label, person=None, message=None):
        """Returns the toast and the new messages."""
        before = len(self.rig.chat.seen)
        toast = await press(self.rig, message or self.card, label, person or self.person)
        return f"{toast}\n{screen(self.rig.chat.seen[before:])}"

    async def commit(self, files, message="Fix the total"):
        """The card hears of it at the end of a turn."""
        self.head = await commit(self.folder, files, message)
        await self.say("go on")
        return self.head

    async def poll(self):
        """Returns the new messages."""
        before = len(self.rig.chat.seen)
        await self.rig.pass_time(301)
        return screen(self.rig.chat.seen[before:])

    async def pushed(self):
        return await self.site.tip(self.repo, self.branch)


async def begin(rig, folder, site=None, *, person=OWNER, remote=False, place=None, **settings):
    """With a site, the repository is on that forge. With `remote`, its remote is the folder `origin.git`."""
    shop, repo, place = folder / "shop", "", place or rig.chat.group()
    if site:
        repo = await site.create("shop", FILES)
        await git(folder, "clone", "-q", site.remote(repo), shop, config=site.login(TEAM))
        settings["forges"] = {"home": {"kind": site.kind, "url": site.url, "token": site.token}}
    else:
        await git(folder, "init", "-qb", "main", shop)
        await commit(shop, FILES, "Begin")
    if remote:
        await git(folder, "clone", "-q", "--bare", shop, "origin.git")
        await git(shop, "remote", "add", "origin", "../origin.git")
    rig.model.script = lambda _: "Done."
    settings.setdefault("workspaces", {"shop": {"path": shop, "allow": ["users"] * (person != OWNER)}})
    await rig.start(max_messages_per_minute=1000, **settings)
    await rig.ask("/workspace shop", person, place)
    await rig.ask("/task fix the total", person, place)
    (worktree,) = (rig.data / "workspaces/tasks").iterdir()
    scene = Scene(rig, site, repo, shop, rig.chat.threads[-1], worktree, person)
    await scene.commit({"a.txt": "two\n"}, "Fix the total\n\nAs @ann found with `@cache`.")
    return scene
