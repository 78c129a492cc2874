"""What the fake forges and the real Gitea share: people who push with real git, over HTTP."""

import asyncio
import base64
import os
import tempfile
from pathlib import Path

BOT, OWNER = "bot", "team"
"""The gateway's token is the first one's, who may write. The second administers every repository."""


class GitFailed(Exception):
    pass


async def run_git(*arguments, config=None, environment=None, stdin=b""):
    config = {"user.name": "Tester", "user.email": "tester@example.com", **(config or {})}
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    variables["GIT_CONFIG_COUNT"] = str(len(config))
    for number, (key, value) in enumerate(config.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        "git", *map(str, arguments), env=variables | (environment or {}), **pipes
    )
    output, errors = await process.communicate(stdin)
    if process.returncode:
        raise GitFailed(errors.decode())
    return output


async def git(folder, *arguments, config=None):
    return (await run_git("-C", folder, *arguments, config=config)).decode().strip()


class Site:
    """A subclass has `kind`, `url`, `folder`, `tokens` by user, and the `WORKFLOW` that `job` needs."""

    @property
    def token(self):
        return self.tokens[BOT]

    def remote(self, repo):
        return f"{self.url}/{repo}.git"

    def login(self, user):
        secret = base64.b64encode(f"{user}:{self.tokens[user]}".encode()).decode()
        return {"http.extraHeader": f"Authorization: Basic {secret}"}

    async def push(self, repo, branch, files, *, by=OWNER, start="main"):
        """Commits the files on the branch, which begins at `start` if it is new. Returns the commit."""
        with tempfile.TemporaryDirectory(dir=self.folder) as work:
            await git(work, "clone", "-q", "--template=", self.remote(repo), ".", config=self.login(by))
            known = (await git(work, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes")).split()
            if parent := next((each for each in (branch, start) if each in known), None):
                await git(work, "checkout", "-q", "--detach", f"origin/{parent}")
            for name, text in files.items():
                (path := Path(work, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            await git(work, "add", "-A")
            await git(work, "commit", "-qm", f"Change {', '.join(files)}")
            await git(work, "push", "-q", "origin", f"HEAD:refs/heads/{branch}", config=self.login(by))
            commit = await git(work, "rev-parse", "HEAD")
        await self.settle(repo)
        return commit

    async def tip(self, repo, ref):
        """Returns the commit of a branch or a full ref, or None."""
        ref = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
        found = await git(self.folder, "ls-remote", self.remote(repo), ref, config=self.login(OWNER))
        return found.partition("\t")[0] or None

    async def settle(self, repo):
        """Waits until the forge's pull requests have caught up with the pushes."""
