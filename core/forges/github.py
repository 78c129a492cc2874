"""GitHub, with its Enterprise Server and Enterprise Cloud."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import ClassVar

from pydantic import BaseModel

from core.forges.errors import NoPermission, NotFound, Refused
from core.forges.forge import Forge, quoting, segment
from core.forges.shapes import Numbered, Permission, PullRequest, Remark, Rights, User, Verdict, standing
from core.forges.types import Check, Comment, Mergeability, Method, Outcome, Pull, Repository

_PAGE = ("per_page", 100)
_TEMPLATES = tuple(
    f"{folder}pull_request_template{end}"
    for folder in (".github/", "", "docs/")
    for end in (".md", ".txt", "")
)
_WORKFLOWS = (".github/workflows", ".github/actions")
_OUTCOMES: dict[str | None, Outcome] = {
    "success": "passed",
    "neutral": "skipped",
    "skipped": "skipped",
    "pending": "pending",
    "action_required": "pending",
    None: "pending",
}
_MERGEABLE: dict[str, Mergeability] = {
    "clean": "yes",
    "unstable": "yes",
    "has_hooks": "yes",
    "dirty": "conflicts",
    "unknown": "unknown",
}


class _Repository(BaseModel):
    default_branch: str
    permissions: Rights = Rights()
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True


class _RuleParameters(BaseModel):
    allowed_merge_methods: list[str] | None = None


class _Rule(BaseModel):
    type: str
    parameters: _RuleParameters = _RuleParameters()


class _Status(BaseModel):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None


class _App(BaseModel):
    slug: str = ""


class _Run(BaseModel):
    id: int
    name: str
    conclusion: str | None
    html_url: str | None
    output: _Output
    app: _App | None
    check_suite: Numbered | None


class _WorkflowRun(Numbered):
    name: str | None = None
    workflow_id: int
    event: str
    check_suite_id: int | None = None
    conclusion: str | None
    html_url: str


class _LineRemark(Remark):
    path: str
    diff_hunk: str
    original_commit_id: str
    original_line: int | None = None
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None


class GitHub(Forge):
    _GIT_USER = "x-access-token"
    _PULL_PATH = "pull"
    _HEADERS: ClassVar = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    def _root(self) -> str:
        scheme, _, host = self.url.lower().partition("://")
        hosted = host == "github.com" or host.endswith(".ghe.com")
        return f"{scheme}://api.{host}" if hosted else f"{self.url}/api/v3"

    async def check_token(self) -> str:
        answer = await self._api.ask("GET", "/user")
        scopes = answer.headers.get("x-oauth-scopes")  # Only a classic token has these.
        if scopes is not None and not {"repo", "public_repo"} & set(scopes.replace(",", " ").split()):
            raise NoPermission("the token lacks the scope `repo`")
        return answer.read(User).login

    async def repository(self, repo: str) -> Repository:
        found = await self._api.get(_Repository, self._at(repo))
        allowed: dict[Method, bool] = {
            "merge": found.allow_merge_commit,
            "squash": found.allow_squash_merge,
            "rebase": found.allow_rebase_merge,
        }
        methods = tuple(method for method in allowed if allowed[method])
        return Repository(found.default_branch, found.permissions.push, methods, _TEMPLATES, _WORKFLOWS)

    async def pull(self, repo: str, number: int) -> Pull:
        return _pull(await self._api.get(PullRequest, f"{self._at(repo)}/pulls/{number}"))

    async def checks(self, repo: str, pull: Pull) -> list[Check]:
        commit = f"{self._at(repo)}/commits/{segment(pull.head)}"
        checks = [
            Check(
                name=each.context,
                outcome=_OUTCOMES.get(each.state, "failed"),
                summary=each.description or "",
                url=each.target_url or "",
                run=each.id,
            )
            for each in await self._api.pages(_Status, f"{commit}/status", _PAGE, "statuses")
        ]
        # The workflows are read first, so that none has ended with a job that is missing here.
        workflows = await self._workflows(repo, pull.head)
        suites: defaultdict[int | None, list[Check]] = defaultdict(list)
        for run in await self._api.pages(_Run, f"{commit}/check-runs", _PAGE, "check_runs", filter="latest"):
            is_job = run.app and run.app.slug == "github-actions"
            log = f"{self._at(repo)}/actions/jobs/{run.id}/logs" if is_job else ""
            summary = "\n".join(filter(None, (run.output.title, run.output.summary)))
            outcome = _OUTCOMES.get(run.conclusion, "failed")
            check = Check(run.name, outcome, summary, run.html_url or "", run.id, log)
            suites[run.check_suite.id if run.check_suite else 0].append(check)
        newest = {(each.workflow_id, each.event): each for each in workflows}
        for each in workflows:
            jobs, whole = suites[each.check_suite_id], _OUTCOMES.get(each.conclusion, "failed")
            if each is not newest[each.workflow_id, each.event]:
                jobs.clear()
            elif whole not in {job.outcome for job in jobs}:
                jobs.append(
                    Check(each.name or "workflow", whole, each.conclusion or "", each.html_url, each.id)
                )
        return [*checks, *chain(*suites.values())]

    async def _workflows(self, repo: str, commit: str) -> list[_WorkflowRun]:
        """Lists the commit's runs of workflows, oldest first.

        The jobs alone mislead: a queued or broken workflow has none, and a replaced run's stay listed.
        """
        with suppress(NotFound, NoPermission):  # Actions may be switched off.
            path = f"{self._at(repo)}/actions/runs"
            found = await self._api.pages(_WorkflowRun, path, _PAGE, "workflow_runs", head_sha=commit)
            return sorted(found, key=lambda each: each.id)
        return []

    async def _methods(self, repo: str, base: str) -> tuple[Method, ...]:
        methods = await super()._methods(repo, base)
        with suppress(NotFound, NoPermission):  # Older servers and free private repositories have no rules.
            for rule in await self._api.pages(
                _Rule, f"{self._at(repo)}/rules/branches/{segment(base)}", _PAGE
            ):
                if (only := rule.parameters.allowed_merge_methods) is not None:
                    methods = tuple(each for each in methods if each in only)
                if rule.type == "required_linear_history":
                    methods = tuple(each for each in methods if each != "merge")
        return methods

    async def _pulls(self, repo: str, branch: str) -> list[Pull]:
        head = f"{repo.partition('/')[0]}:{branch}"
        found = await self._api.pages(PullRequest, f"{self._at(repo)}/pulls", _PAGE, state="all", head=head)
        return [_pull(each) for each in found]

    async def _open(self, repo: str, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return _pull((await self._api.ask("POST", f"{self._at(repo)}/pulls", fields)).read(PullRequest))

    async def _reviews(self, repo: str, number: int) -> list[Verdict]:
        return await self._api.pages(Verdict, f"{self._at(repo)}/pulls/{number}/reviews", _PAGE)

    async def _verdicts(self, repo: str, number: int) -> dict[str, bool]:
        return standing(await self._reviews(repo, number))

    async def _writers(self, repo: str, people: Iterable[str]) -> set[str]:
        """Asks which of the people may write.

        A comment's `author_association` won't do, as members and collaborators may only be readers.
        """
        writers = set()
        for name in filter(None, people):
            with suppress(NotFound, NoPermission):
                path = f"{self._at(repo)}/collaborators/{segment(name)}/permission"
                if (await self._api.get(Permission, path)).writes:
                    writers.add(name)
        return writers

    async def _comments(self, repo: str, number: int) -> list[Comment]:
        plain = await self._api.pages(Remark, f"{self._at(repo)}/issues/{number}/comments", _PAGE)
        lines = await self._api.pages(_LineRemark, f"{self._at(repo)}/pulls/{number}/comments", _PAGE)
        reviews = await self._reviews(repo, number)
        unsent = {each.id for each in reviews if each.state == "PENDING"}
        return [
            *(each.comment() for each in plain),
            *(comment for each in reviews for comment in each.comments()),
            *(
                replace(
                    each.comment("line"),
                    path=each.path,
                    line=each.original_line,
                    hunk=each.diff_hunk,
                    commit=each.original_commit_id,
                    thread=str(each.in_reply_to_id or each.id),
                )
                for each in lines
                if each.pull_request_review_id not in unsent
            ),
        ]

    async def _reply(self, repo: str, number: int, text: str, to: Comment | None) -> None:
        if to and to.thread:
            path = f"pulls/{number}/comments/{segment(to.thread)}/replies"
        else:
            path, text = f"issues/{number}/comments", quoting(to, text)
        await self._api.ask("POST", f"{self._at(repo)}/{path}", {"body": text})

    async def _merge(self, repo: str, pull: Pull, method: Method) -> None:
        if pull.mergeable == "blocked":  # GitHub would let an administrator's token past the rules unasked.
            raise Refused("the base's rules are not met: a review, a check or an update is missing")
        fields = {"sha": pull.head, "merge_method": method}
        await self._api.ask("PUT", f"{self._at(repo)}/pulls/{pull.number}/merge", fields)


def _pull(found: PullRequest) -> Pull:
    return found.pull(found.head.ref, _MERGEABLE.get(found.mergeable_state, "blocked"))
