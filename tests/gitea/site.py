"""What people do on a real Gitea. The methods are those of the fakes in `tests/fakes/forges/world.py`."""

import asyncio
import secrets
from types import SimpleNamespace
from typing import ClassVar

import httpx

from tests.fakes.forges.site import BOT, OWNER, Site
from tests.gitea.server import PASSWORD

SCOPES = ("write:repository", "write:issue", "read:user", "read:organization")
_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
_EVENTS = {"approve": "APPROVED", "changes": "REQUEST_CHANGES", "comment": "COMMENT"}
_JOBS = "jobs:\n  test:\n    runs-on: here\n    steps:\n      - run: make test\n"


class RealGitea(Site):
    kind = "gitea"
    WORKFLOW: ClassVar = {".gitea/workflows/ci.yml": f"name: ci\non: pull_request\n{_JOBS}"}

    def __init__(self, url, folder):
        self.url, self.folder, self.tokens = url, folder, {}
        self._runners, self._tasks = {}, {}

    async def __aenter__(self):
        self._client = httpx.AsyncClient(base_url=self.url, trust_env=False, timeout=60)
        self.tokens[OWNER] = await self.new_token(OWNER, ["all"])
        await self.user(BOT)
        return self

    async def __aexit__(self, *_):
        await self._client.aclose()

    async def api(self, method, path, by=OWNER, allow=(), **body):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        response = await self._client.request(method, f"/api/v1{path}", json=body or None, headers=headers)
        assert response.is_success or response.status_code in allow, (path, response.text)
        return response.json() if response.content else None

    async def new_token(self, user, scopes=SCOPES):
        body = {"name": secrets.token_hex(8), "scopes": list(scopes)}
        response = await self._client.post(f"/api/v1/users/{user}/tokens", json=body, auth=(user, PASSWORD))
        return response.raise_for_status().json()["sha1"]

    async def user(self, name):
        if name not in self.tokens:
            fields = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            await self.api("POST", "/admin/users", allow=[422], must_change_password=False, **fields)
            self.tokens[name] = await self.new_token(name)
        return self.tokens[name]

    async def create(self, name, files, organisation=None, private=True):
        """The name gets a suffix, since tests share the server."""
        path = f"/orgs/{organisation}/repos" if organisation else "/user/repos"
        name = f"{name}-{secrets.token_hex(3)}"
        repo = (await self.api("POST", path, name=name, private=private, default_branch="main"))["full_name"]
        await self.grant(repo, BOT, "write")
        await self.push(repo, "main", files)
        while (await self.api("GET", f"/repos/{repo}"))["empty"]:
            await asyncio.sleep(0.1)
        return repo

    async def grant(self, repo, user, right):
        await self.user(user)
        await self.api("PUT", f"/repos/{repo}/collaborators/{user}", permission=right)

    async def protect(self, repo, branch, checks=(), approvals=0):
        rules = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        path = f"/repos/{repo}/branch_protections"
        await self.api("POST", path, rule_name=branch, required_approvals=approvals, **rules)

    async def allow_only(self, repo, method):
        others = ("allow_rebase", "allow_rebase_explicit", "allow_fast_forward_only_merge")
        allowed = {"allow_merge_commits": method == "merge", "allow_squash_merge": method == "squash"}
        await self.api(
            "PATCH", f"/repos/{repo}", has_pull_requests=True, **allowed, **dict.fromkeys(others, False)
        )

    async def status(self, repo, commit, name, outcome, summary=""):
        path = f"/repos/{repo}/statuses/{commit}"
        await self.api("POST", path, context=name, state=_STATES[outcome], description=summary)

    async def job(self, repo, commit, outcome, log):
        """Acts as a runner of Gitea Actions, which takes the commit's job and reports how it ended."""
        if repo not in self._runners:
            token = (await self.api("POST", f"/repos/{repo}/actions/runners/registration-token"))["token"]
            runner = (await self._runner(repo, "Register", name="here", token=token, labels=["here"]))[
                "runner"
            ]
            self._runners[repo] = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        while (repo, commit) not in self._tasks:
            if task := (await self._runner(repo, "FetchTask")).get("task"):
                self._tasks[repo, task["context"]["sha"]] = task["id"]
            else:
                await asyncio.sleep(0.1)
        task, moment = self._tasks.pop((repo, commit)), "2027-01-15T09:00:00Z"
        rows = [{"time": moment, "content": line} for line in log.splitlines()]
        await self._runner(repo, "UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        result = f"RESULT_{_STATES[outcome].upper()}"
        await self._runner(repo, "UpdateTask", state={"id": task, "result": result, "stoppedAt": moment})

    async def _runner(self, repo, call, **body):
        path = f"/api/actions/runner.v1.RunnerService/{call}"
        response = await self._client.post(path, json=body, headers=self._runners.get(repo))
        assert response.is_success, response.text
        return response.json()

    async def comment(self, repo, number, by, text):
        await self.api("POST", f"/repos/{repo}/issues/{number}/comments", by, body=text)

    async def review(self, repo, number, by, verdict, text="", lines=()):
        comments = [{"path": path, "new_position": line, "body": remark} for path, line, remark in lines]
        path = f"/repos/{repo}/pulls/{number}/reviews"
        await self.api("POST", path, by, event=_EVENTS[verdict], body=text, comments=comments)

    async def close(self, repo, number):
        await self.api("PATCH", f"/repos/{repo}/pulls/{number}", state="closed")

    async def merge(self, repo, number):
        while refusal := await self.api(
            "POST", f"/repos/{repo}/pulls/{number}/merge", allow=[405], Do="merge"
        ):
            assert "try again later" in refusal["message"], refusal
            await asyncio.sleep(0.1)

    async def pull_from_fork(self, repo, by, branch, files):
        fork = (await self.api("POST", f"/repos/{repo}/forks", by, name=repo.partition("/")[2]))["full_name"]
        commit = await self.push(fork, branch, files, by=by)
        fields = {"head": f"{by}:{branch}", "base": "main", "title": "From a fork"}
        return (await self.api("POST", f"/repos/{repo}/pulls", by, **fields))["number"], commit

    async def _listed(self, repo, state):
        found, page = [], 1
        while more := await self.api("GET", f"/repos/{repo}/pulls?state={state}&sort=oldest&page={page}"):
            found, page = found + more, page + 1
        return found

    async def pulls(self, repo):
        return [
            SimpleNamespace(**each | {"state": "merged" if each["merged"] else each["state"]})
            for each in await self._listed(repo, "all")
        ]

    async def settle(self, repo):
        """Gitea moves a pull request's ref in the background. It may still be looking for conflicts after."""
        if (await self.api("GET", f"/repos/{repo}"))["empty"]:
            return
        for pull in await self._listed(repo, "open") if repo.startswith(f"{OWNER}/") else ():
            ref, branch = f"refs/pull/{pull['number']}/head", pull["head"]["label"]
            while pull["head"]["repo_id"] == pull["base"]["repo_id"]:
                if await self.tip(repo, branch) in (None, await self.tip(repo, ref)):
                    break
                await asyncio.sleep(0.1)
