"""Gitea, and Forgejo, which keeps its API."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from pydantic import BaseModel

from core.forges.errors import NoPermission, NotFound, NotReady, Refused
from core.forges.forge import LOG_BYTES, Forge, quoting, segment
from core.forges.shapes import Numbered, Permission, PullRequest, Remark, Rights, User, Verdict, standing
from core.forges.types import Check, Comment, Method, Outcome, Pull, Repository

_PAGE = ("limit", 50)
_FOLDERS = (".forgejo/", ".gitea/", ".github/")
_TEMPLATES = tuple(f"{folder}pull_request_template.md" for folder in ("", *_FOLDERS, "docs/"))
_WORKFLOWS = (
    *(folder + name for folder in _FOLDERS for name in ("workflows", "actions")),
    *(".woodpecker", ".woodpecker.yml", ".woodpecker.yaml", ".drone.yml"),
)
_OUTCOMES: dict[str, Outcome] = {
    "success": "passed",
    "pending": "pending",
    "skipped": "skipped",
    "warning": "skipped",
}
_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class _Repository(BaseModel):
    default_branch: str
    permissions: Rights = Rights()
    default_merge_style: str = "merge"
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False


class _Status(BaseModel):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class _Job(Numbered):
    html_url: str


class _LineRemark(Remark):
    path: str
    diff_hunk: str
    commit_id: str
    position: int
    original_position: int


class _Team(Numbered):
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def writes(self) -> bool:
        code = self.units_map.get("repo.code") if self.units_map else self.permission
        return self.permission in ("admin", "owner") or code == "write"


class _Object(BaseModel):
    sha: str


class _Ref(BaseModel):
    ref: str
    object: _Object


class Gitea(Forge):
    _GIT_USER = "oauth2"
    _PULL_PATH = "pulls"

    def _root(self) -> str:
        return f"{self.url}/api/v1"

    async def check_token(self) -> str:
        return (await self._api.get(User, "/user")).login

    async def repository(self, repo: str) -> Repository:
        found = await self._api.get(_Repository, self._at(repo))
        allowed: dict[Method, bool] = {
            "merge": found.allow_merge_commits,
            "squash": found.allow_squash_merge,
            "rebase": found.allow_rebase,
            "rebase-merge": found.allow_rebase_explicit,
            "fast-forward-only": found.allow_fast_forward_only_merge,
        }
        order = sorted(allowed, key=lambda each: each != found.default_merge_style)
        methods = tuple(each for each in order if allowed[each])
        return Repository(found.default_branch, found.permissions.push, methods, _TEMPLATES, _WORKFLOWS)

    async def pull(self, repo: str, number: int) -> Pull:
        pull = _pull(await self._api.get(PullRequest, f"{self._at(repo)}/pulls/{number}"))
        if pull.state != "open":  # Gitea goes on reporting the branch's tip, which may have moved since.
            with suppress(NotFound):
                return replace(pull, head=await self._commit(repo, pull.ref))
        return pull

    async def checks(self, repo: str, pull: Pull) -> list[Check]:
        found = await self._api.pages(
            _Status, f"{self._at(repo)}/commits/{segment(pull.head)}/statuses", _PAGE
        )
        newest = {each.context: each for each in sorted(found, key=lambda each: each.id)}
        return [
            Check(
                name=each.context,
                outcome=_OUTCOMES.get(each.status, "failed"),
                summary=each.description,
                url=self._absolute(each.target_url),
                run=each.id,
                log=pull.head if _JOB.search(each.target_url) else "",
            )
            for each in newest.values()
        ]

    def _absolute(self, link: str) -> str:
        """Makes a link absolute.

        Gitea's own Actions give a path alone, which includes the site's sub-path.
        """
        return "/".join(self.url.split("/")[:3]) + link if link.startswith("/") else link

    async def _log(self, repo: str, check: Check) -> str:
        """Reads a check's log, from the list of runs or else from its page.

        Only an owner may list runs, and Forgejo may have no such call. A public job's page has its log.
        """
        try:
            return await self._listed_log(repo, check)
        except (NoPermission, NotFound) as error:
            for page in _JOB.findall(check.url):
                with suppress(NotFound):
                    return await self._api.tail(f"/{repo}{page}/logs", LOG_BYTES, root=self.url)
            if isinstance(error, NoPermission):
                raise NoPermission("Gitea lists a private repository's runs only for its owners") from None
            raise

    async def _listed_log(self, repo: str, check: Check) -> str:
        """Finds a check's job among the commit's runs, and reads its log.

        A status names its job only by a page.
        """
        actions, page = f"{self._at(repo)}/actions", _JOB.findall(check.url)
        for run in await self._api.pages(
            Numbered, f"{actions}/runs", _PAGE, "workflow_runs", head_sha=check.log
        ):
            for job in await self._api.pages(_Job, f"{actions}/runs/{run.id}/jobs", _PAGE, "jobs"):
                if _JOB.findall(job.html_url) == page:
                    return await self._api.tail(f"{actions}/jobs/{job.id}/logs", LOG_BYTES)
        return ""

    async def _pulls(self, repo: str, branch: str) -> list[Pull]:
        """Lists all open pull requests and those closed lately.

        The look-up by base and head returns only the oldest, and the list can't be narrowed to a head.
        """
        path = f"{self._at(repo)}/pulls"
        found = await self._api.pages(PullRequest, path, _PAGE, state="open")
        found += await self._api.get(list[PullRequest], path, state="closed", sort="recentupdate", limit=50)
        return [_pull(each) for each in found]

    async def _open(self, repo: str, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return _pull((await self._api.ask("POST", f"{self._at(repo)}/pulls", fields)).read(PullRequest))

    async def _reviews(self, repo: str, number: int) -> list[Verdict]:
        found = await self._api.pages(Verdict, f"{self._at(repo)}/pulls/{number}/reviews", _PAGE)
        return [each for each in found if each.state != "PENDING"]

    async def _verdicts(self, repo: str, number: int) -> dict[str, bool]:
        return standing(await self._reviews(repo, number))

    async def _writers(self, repo: str, people: Iterable[str]) -> set[str]:
        """Returns those of the people who may write.

        Only an administrator may ask about others, and the answer leaves out what a team gives.
        """
        names, writers = set(filter(None, people)), set()
        with suppress(NoPermission):
            for name in names:
                with suppress(NotFound):
                    path = f"{self._at(repo)}/collaborators/{segment(name)}/permission"
                    if (await self._api.get(Permission, path)).writes:
                        writers.add(name)
        return writers | await self._evident_writers(repo, names - writers) if names - writers else writers

    async def _evident_writers(self, repo: str, names: set[str]) -> set[str]:
        """Returns those who can be seen to be writers, without an administrator's rights.

        Assignees are the writers, and the members of teams that only read. In doubt, the answer is no.
        """
        names &= {each.login for each in await self._api.get(list[User], f"{self._at(repo)}/assignees")}
        try:
            teams = await self._api.pages(_Team, f"{self._at(repo)}/teams", _PAGE) if names else []
        except Refused:  # The repository is a person's, and has no teams.
            return names
        members: dict[bool, set[str]] = {True: set(), False: set()}
        for team in teams:
            try:
                found = await self._api.pages(User, f"/teams/{team.id}/members", _PAGE)
                members[team.writes] |= {each.login for each in found}
            except (NoPermission, NotFound):
                if not team.writes:
                    members[False] |= names
        return names - (members[False] - members[True])

    async def _comments(self, repo: str, number: int) -> list[Comment]:
        plain = await self._api.get(list[Remark], f"{self._at(repo)}/issues/{number}/comments")
        comments = [each.comment() for each in plain]
        for review in await self._reviews(repo, number):
            comments += review.comments()
            if review.comments_count:
                path = f"{self._at(repo)}/pulls/{number}/reviews/{review.id}/comments"
                comments += [
                    replace(
                        each.comment("line"),
                        path=each.path,
                        line=each.position or each.original_position or None,
                        hunk=each.diff_hunk,
                        commit=each.commit_id,
                    )
                    for each in await self._api.get(list[_LineRemark], path)
                ]
        return comments

    async def _reply(self, repo: str, number: int, text: str, to: Comment | None) -> None:
        await self._api.ask("POST", f"{self._at(repo)}/issues/{number}/comments", {"body": quoting(to, text)})

    async def _merge(self, repo: str, pull: Pull, method: Method) -> None:
        fields = {"Do": method, "head_commit_id": pull.head}
        try:
            await self._api.ask("POST", f"{self._at(repo)}/pulls/{pull.number}/merge", fields)
        except Refused as error:
            if "try again later" in str(error).lower():  # Gitea uses these words for both.
                raise NotReady("it has conflicts, or the forge is still checking for them") from None
            if "not allowed to merge" in str(error).lower():
                raise NoPermission(f"the token's account may not merge into {pull.base}") from None
            raise

    async def _commit(self, repo: str, ref: str) -> str:
        """Returns the commit of exactly this ref, since Gitea lists every ref that starts with the name."""
        answer = await self._api.ask("GET", f"{self._at(repo)}/git/{quote(ref)}")
        found = answer.read(list[_Ref]) if answer.body.startswith(b"[") else [answer.read(_Ref)]
        for each in found:
            if each.ref == ref:
                return each.object.sha
        raise NotFound("there is no such branch")


def _pull(found: PullRequest) -> Pull:
    """Converts Gitea's pull request.

    Once the branch is deleted, only the label has its name. A draft is never called mergeable.
    """
    branch = found.head.label or found.head.ref
    return found.pull(branch, "yes" if found.mergeable else "blocked" if found.draft else "conflicts")
