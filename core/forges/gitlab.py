"""GitLab, whose pull requests are called merge requests."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel

from core.forges.errors import BadToken, NoPermission, NotFound, Refused
from core.forges.forge import Forge, segment
from core.forges.types import Check, Comment, Mergeability, Method, Outcome, Pull, Repository, State

_PAGE = ("per_page", 100)
_DEVELOPER = 30
_TEMPLATES = (".gitlab/merge_request_templates/default.md",)
_WORKFLOWS = (".gitlab-ci.yml", ".gitlab/ci", ".gitlab-ci")
_STATES: dict[str, State] = {"merged": "merged", "closed": "closed"}
_OUTCOMES: dict[str, Outcome] = {
    "success": "passed",
    "failed": "failed",
    "canceled": "failed",
    "skipped": "skipped",
}
_MERGEABLE: dict[str, Mergeability] = {
    "mergeable": "yes",
    "conflict": "conflicts",
    "unchecked": "unknown",
    "checking": "unknown",
    "preparing": "unknown",
    "approvals_syncing": "unknown",
}
_METHODS: dict[str, tuple[Method, ...]] = {
    "always": ("squash",),
    "never": ("merge",),
    "default_on": ("squash", "merge"),
}
_QUICK_ACTION = re.compile(r"^([ \t]*)(?=/\w+(?:\s|$))", re.MULTILINE)


class _User(BaseModel):
    id: int
    username: str


class _Token(BaseModel):
    scopes: list[str]


class _Access(BaseModel):
    access_level: int


class _Member(_User, _Access):
    state: str = "active"


class _Project(BaseModel):
    default_branch: str | None = None
    permissions: dict[str, _Access | None] = {}
    squash_option: str = "default_off"
    ci_config_path: str | None = None


class _Pipeline(BaseModel):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    web_url: str
    yaml_errors: str | None = None


class _Request(BaseModel):
    iid: int
    web_url: str
    title: str
    state: str
    draft: bool = False
    target_branch: str
    source_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: str | None
    detailed_merge_status: str
    has_conflicts: bool = False
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    head_pipeline: _Pipeline | None = None

    def pull(self) -> Pull:
        state = _STATES.get(self.state, "open")
        result = self.merge_commit_sha or self.squash_commit_sha or self.sha
        return Pull(
            number=self.iid,
            url=self.web_url,
            title=self.title,
            state=state,
            draft=self.draft,
            base=self.target_branch,
            branch=self.source_branch,
            head=self.sha or "",
            ref=f"refs/merge-requests/{self.iid}/head",
            fork=self.source_project_id != self.target_project_id,
            mergeable=_MERGEABLE.get(
                self.detailed_merge_status, "conflicts" if self.has_conflicts else "blocked"
            ),
            merge_commit=result if state == "merged" else None,
        )


class _Status(BaseModel):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    description: str | None = None
    target_url: str | None = None


class _Commit(BaseModel):
    parent_ids: list[str] | None = None


class _Reviewer(BaseModel):
    user: _User
    state: str = ""


class _Approvals(BaseModel):
    approved_by: list[_Reviewer]


class _Position(BaseModel):
    head_sha: str | None = None
    base_sha: str | None = None
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(BaseModel):
    id: int
    author: _User
    body: str
    created_at: datetime
    system: bool
    internal: bool = False
    position: _Position | None = None

    def comment(self, thread: str) -> Comment:
        at = self.position or _Position()
        removed = at.old_line and not at.new_line
        return Comment(
            id=f"note-{self.id}",
            author=self.author.username,
            text=self.body,
            created=self.created_at,
            path=(at.old_path if removed else at.new_path) or "",
            line=at.new_line or at.old_line,
            commit=(at.base_sha if removed else at.head_sha) or "",
            thread=thread,
        )


class _Discussion(BaseModel):
    id: str
    notes: list[_Note]


class GitLab(Forge):
    _GIT_USER = "oauth2"
    _PULL_PATH = "(?:-/)?merge_requests"
    _NESTED = True

    def _root(self) -> str:
        return f"{self.url}/api/v4"

    def _at(self, repo: str) -> str:
        return f"/projects/{segment(self._checked(repo))}"

    def _request(self, repo: str, number: int) -> str:
        return f"{self._at(repo)}/merge_requests/{number}"

    async def check_token(self) -> str:
        user = await self._api.get(_User, "/user")
        with suppress(NotFound, Refused):  # An OAuth token can't look itself up.
            if "api" not in (await self._api.get(_Token, "/personal_access_tokens/self")).scopes:
                raise NoPermission("the token lacks the scope `api`")
        return user.username

    async def repository(self, repo: str) -> Repository:
        """Reads the project's settings and the token's rights.

        With `merge`, the project's own setting says whether there is a merge commit.
        """
        found = await self._api.get(_Project, self._at(repo))
        if found.default_branch is None:
            raise NoPermission("the project has no code that the token may read")
        pushes = any(each and each.access_level >= _DEVELOPER for each in found.permissions.values())
        methods = _METHODS.get(found.squash_option, ("merge", "squash"))
        workflows = (*_WORKFLOWS, found.ci_config_path) if found.ci_config_path else _WORKFLOWS
        return Repository(found.default_branch, pushes, methods, _TEMPLATES, workflows)

    async def pull(self, repo: str, number: int) -> Pull:
        return (await self._api.get(_Request, self._request(repo, number))).pull()

    async def checks(self, repo: str, pull: Pull) -> list[Check]:
        pipeline = (await self._api.get(_Request, self._request(repo, pull.number))).head_pipeline
        if pipeline is None:
            return []
        project = f"/projects/{pipeline.project_id}"  # A fork's pipeline runs in the fork.
        commit = f"{project}/repository/commits/{segment(pipeline.sha)}"
        if pipeline.sha != pull.head:  # It is an earlier push's, unless it runs on a trial merge of the head.
            trial = pipeline.ref in (f"refs/merge-requests/{pull.number}/{end}" for end in ("merge", "train"))
            if not trial or pull.head not in ((await self._api.get(_Commit, commit)).parent_ids or ()):
                return []
        checks = []
        for each in await self._api.pages(
            _Status, f"{commit}/statuses", _PAGE, ref=pipeline.ref, pipeline_id=pipeline.id
        ):
            optional = each.allow_failure and each.status in ("failed", "canceled", "manual")
            outcome = "skipped" if optional else _OUTCOMES.get(each.status, "pending")
            url, log = each.target_url or pipeline.web_url, f"{project}/jobs/{each.id}/trace"
            checks.append(Check(each.name, outcome, each.description or "", url, each.id, log))
        whole = _OUTCOMES.get(pipeline.status, "pending")
        if whole not in {each.outcome for each in checks}:  # A broken file fails it with no job at all.
            checks.append(Check("pipeline", whole, pipeline.yaml_errors or "", pipeline.web_url, pipeline.id))
        return checks

    async def _pulls(self, repo: str, branch: str) -> list[Pull]:
        path = f"{self._at(repo)}/merge_requests"
        return [each.pull() for each in await self._api.pages(_Request, path, _PAGE, source_branch=branch)]

    async def _open(self, repo: str, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"source_branch": branch, "target_branch": base, "title": title, "description": _inert(body)}
        return (await self._api.ask("POST", f"{self._at(repo)}/merge_requests", fields)).read(_Request).pull()

    async def _verdicts(self, repo: str, number: int) -> dict[str, bool]:
        approvals = await self._api.get(_Approvals, f"{self._request(repo, number)}/approvals")
        verdicts = {each.user.username: True for each in approvals.approved_by}
        for each in await self._api.pages(_Reviewer, f"{self._request(repo, number)}/reviewers", _PAGE):
            if each.state == "requested_changes":
                verdicts[each.user.username] = False
        return verdicts

    async def _writers(self, repo: str, people: Iterable[str]) -> set[str]:
        writers = set()
        for name in people:
            for user in await self._api.get(list[_User], "/users", username=name):
                with suppress(NotFound):
                    member = await self._api.get(_Member, f"{self._at(repo)}/members/all/{user.id}")
                    if member.access_level >= _DEVELOPER and member.state == "active":
                        writers.add(member.username)
        return writers

    async def _comments(self, repo: str, number: int) -> list[Comment]:
        """Returns the notes that people wrote.

        Internal ones are left out, since a chat may have readers whom they are hidden from.
        """
        found = await self._api.pages(_Discussion, f"{self._request(repo, number)}/discussions", _PAGE)
        return [
            note.comment(each.id)
            for each in found
            for note in each.notes
            if not (note.system or note.internal)
        ]

    async def _reply(self, repo: str, number: int, text: str, to: Comment | None) -> None:
        path = f"discussions/{segment(to.thread)}/notes" if to and to.thread else "notes"
        await self._api.ask("POST", f"{self._request(repo, number)}/{path}", {"body": _inert(text)})

    async def _merge(self, repo: str, pull: Pull, method: Method) -> None:
        path = self._request(repo, pull.number)
        try:
            await self._api.ask("PUT", f"{path}/merge", {"sha": pull.head, "squash": method == "squash"})
        except BadToken:  # GitLab also answers 401 to an account that may not merge.
            await self.check_token()
            raise NoPermission(f"the token's account may not merge into {pull.base}") from None
        except Refused as error:  # Its words for a rule are only "Method Not Allowed".
            status = (await self._api.get(_Request, path)).detailed_merge_status
            raise Refused(f"{error} ({status.replace('_', ' ')[:60]})") from None


def _inert(text: str) -> str:
    """Escapes quick actions, since GitLab would run a line such as `/merge` with the token's rights."""
    return _QUICK_ACTION.sub(r"\1\\", text.replace("\r", ""))
