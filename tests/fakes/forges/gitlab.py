"""GitLab's REST API, written from its documentation. Repositories are in a subgroup."""

import re
from typing import ClassVar

from aiohttp import web

from tests.fakes.forges.server import Paged, Refusal, Server, route
from tests.fakes.forges.site import OWNER

P = "/projects/{project}"
M = P + "/merge_requests/{number}"
PAGES = "page per_page"
_LEVELS = {"read": 20, "write": 30, "admin": 40}
_STATES = {"pending": "running", "passed": "success", "failed": "failed"}
_UNMET = {"checks": "ci_must_pass", "approvals": "not_approved", None: "mergeable"}


class FakeGitLab(Server):
    kind = "gitlab"
    API, GROUP, PULL_REF = "/api/v4", f"{OWNER}/web", "refs/merge-requests/{}/head"
    BAD_TOKEN, NOT_FOUND = "401 Unauthorized", "404 Not found"
    WORKFLOW: ClassVar = {".gitlab-ci.yml": "test:\n  script: make test\n"}
    scopes = "api"

    def rate_limit(self):
        return web.Response(status=429, text="Retry later", headers={"Retry-After": str(self.limited_for)})

    def _resolve(self, call):
        if hasattr(call, "project"):
            repo = next(
                (each for each in self.repos.values() if call.project in (each.name, str(each.id))), None
            )
            self._visible(call, repo, getattr(call, "number", None))

    def _user(self, name):
        return {"id": self.user_ids[name], "username": name, "state": "active"}

    def _text(self, text):
        if re.search(r"^/[a-z_]+( |$)", text.replace("\r", ""), re.MULTILINE):
            self.violations.append("a text would have run a quick action")
        return text

    def _merge_status(self, pull):
        reasons = {
            "not_open": pull.state != "open",
            "checking": pull.checking,
            "draft_status": pull.draft,
            "conflict": not pull.tree,
        }
        return next((name for name, holds in reasons.items() if holds), _UNMET[pull.unmet()])

    def _brief(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"{self.url}/{pull.repo.name}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body,
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": pull.source.id,
            "target_project_id": pull.repo.id,
            "sha": pull.head,
            "detailed_merge_status": self._merge_status(pull),
            "has_conflicts": not pull.tree,
            "merge_commit_sha": pull.merge_commit,
            "squash_commit_sha": None,
        }

    def _pipeline(self, pull):
        """Until the head has a pipeline, an earlier commit's is shown."""
        checks = pull.repo.checks_on(pull.head) or pull.repo.checks[-1:]
        if not checks:
            return None
        outcome = next(
            each for each in ("pending", "failed", "passed") if each in {c.outcome for c in checks}
        )
        number = int(checks[0].commit[:6], 16)
        return {
            "id": number,
            "project_id": pull.repo.id,
            "sha": checks[0].commit,
            "ref": pull.branch,
            "status": _STATES[outcome],
            "web_url": f"{self.url}/{pull.repo.name}/-/pipelines/{number}",
        }

    def _shown(self, note, system=False):
        shown = {"id": note.id, "author": self._user(note.by), "body": note.text, "created_at": note.at}
        if at := getattr(note, "place", None):
            paths = {"old_path": at.path, "new_path": at.path}
            shown["position"] = {"head_sha": at.commit, "old_line": None, "new_line": at.line, **paths}
        return shown | {"system": system}

    async def review(self, repo, number, by, verdict, text="", lines=()):
        """A review's text is a note like any other."""
        if text:
            await self.comment(repo, number, by, text)
        await super().review(repo, number, by, verdict, f"reviewed this merge request: {verdict}", lines)

    @route("GET", "/user")
    async def get_user(self, call):
        return self._user(call.user)

    @route("GET", "/personal_access_tokens/self")
    async def get_token(self, call):
        return {"active": True, "scopes": self.scopes.split(", ")}

    @route("GET", "/users", "username")
    async def list_users(self, call):
        return Paged([self._user(each) for each in self.user_ids if each == call.query["username"]])

    @route("GET", P)
    async def get_project(self, call):
        access = {"access_level": _LEVELS[call.repo.rights[call.user]]}
        return {
            "id": call.repo.id,
            "default_branch": "main",
            "permissions": {"project_access": None, "group_access": access},
            "squash_option": {("squash",): "always", ("merge",): "never"}.get(
                call.repo.methods, "default_off"
            ),
            "ci_config_path": "",
        }

    @route("GET", P + "/members/all/{member}")
    async def get_member(self, call):
        for name, right in call.repo.rights.items():
            if str(self.user_ids[name]) == call.member:
                return self._user(name) | {"access_level": _LEVELS[right]}
        raise Refusal(404, self.NOT_FOUND)

    @route("GET", P + "/merge_requests", f"source_branch {PAGES}")
    async def list_requests(self, call):
        wanted = call.query.get("source_branch")
        return Paged(
            [self._brief(each) for each in reversed(call.repo.pulls) if wanted in (None, each.branch)]
        )

    @route("POST", P + "/merge_requests", needs="source_branch target_branch title", takes="description")
    async def create_request(self, call):
        repo, head, base = call.repo, call.body["source_branch"], call.body["target_branch"]
        if not repo.writes(call.user):
            raise Refusal(403, "403 Forbidden")
        if not await repo.tip(head) or not await repo.tip(base):
            raise Refusal(400, {"source_branch": ["does not exist"]})
        if len(call.body["title"]) > 255:
            raise Refusal(400, {"title": ["is too long (maximum is 255 characters)"]})
        for each in repo.pulls:
            if (each.source.id, each.branch, each.base, each.state) == (repo.id, head, base, "open"):
                words = f"Another open merge request already exists for this source branch: !{each.number}"
                raise Refusal(409, [words])
        body = self._text(call.body.get("description", ""))
        return self._brief(await self._open(repo, repo, head, base, call.body["title"], body))

    @route("GET", M)
    async def get_request(self, call):
        return self._brief(call.pull) | {"head_pipeline": self._pipeline(call.pull)}

    @route("PUT", M + "/merge", takes="sha squash")
    async def merge_request(self, call):
        pull, method = call.pull, "squash" if call.body.get("squash") else "merge"
        if not call.repo.writes(call.user):
            raise Refusal(401, self.BAD_TOKEN)
        if self._merge_status(pull) != "mergeable":
            raise Refusal(405, "405 Method Not Allowed")
        if call.body.get("sha", pull.head) != pull.head:
            raise Refusal(409, f"SHA does not match HEAD of source branch: {pull.head}")
        if method not in call.repo.methods:
            raise Refusal(422, "Branch cannot be merged")
        await self._merge(pull, method)
        return self._brief(pull)

    @route("GET", P + "/repository/commits/{commit}/statuses", f"ref pipeline_id {PAGES}")
    async def list_statuses(self, call):
        return Paged(
            [
                {"id": each.id, "name": each.name, "status": _STATES[each.outcome], "allow_failure": False}
                | {"description": each.summary or None, "target_url": None}
                for each in call.repo.checks_on(call.commit)
            ]
        )

    @route("GET", P + "/jobs/{job}/trace")
    async def get_trace(self, call):
        for each in call.repo.checks:
            if str(each.id) == call.job and each.log is not None:
                return web.Response(text=each.log)
        raise Refusal(404, self.NOT_FOUND)

    @route("GET", M + "/approvals")
    async def get_approvals(self, call):
        verdicts = call.pull.verdicts()
        return {"approved_by": [{"user": self._user(by)} for by in verdicts if verdicts[by] == "approve"]}

    @route("GET", M + "/reviewers", PAGES)
    async def list_reviewers(self, call):
        states = {"approve": "approved", "changes": "requested_changes"}
        return Paged([{"user": self._user(by), "state": states[v]} for by, v in call.pull.verdicts().items()])

    @route("GET", M + "/discussions", PAGES)
    async def list_discussions(self, call):
        threads = {each.id: [self._shown(each, system=True)] for each in call.pull.reviews}
        for note in call.pull.notes:
            threads.setdefault(note.thread or note.id, []).append(self._shown(note))
        return Paged([{"id": f"{first:040x}", "notes": threads[first]} for first in sorted(threads)])

    @route("POST", M + "/notes", needs="body")
    async def create_note(self, call):
        return self._shown(self._note(call.pull, call.user, self._text(call.body["body"])))

    @route("POST", M + "/discussions/{thread}/notes", needs="body")
    async def create_reply(self, call):
        for note in call.pull.notes:
            if f"{note.id:040x}" == call.thread and not note.thread:
                text = self._text(call.body["body"])
                return self._shown(self._note(call.pull, call.user, text, note.place, note.id))
        raise Refusal(404, "404 Discussion Not Found")
