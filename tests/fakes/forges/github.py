"""GitHub's REST API, as an Enterprise Server serves it. `make forge` checks it against its description."""

from typing import ClassVar

from aiohttp import web

from tests.fakes.forges.server import Paged, Refusal, Server, route
from tests.fakes.forges.site import OWNER

R = "/repos/{owner}/{name}"
PAGES = "page per_page"
_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
_VERDICTS = {"approve": "APPROVED", "changes": "CHANGES_REQUESTED", "comment": "COMMENTED"}


def _invalid(message):
    error = {"resource": "PullRequest", "code": "custom", "message": message}
    return Refusal(422, "Validation Failed", errors=[error])


class FakeGitHub(Server):
    kind = "github"
    API, GROUP, PULL_REF = "/api/v3", OWNER, "refs/pull/{}/head"
    BAD_TOKEN, NOT_FOUND = "Bad credentials", "Not Found"
    WORKFLOW: ClassVar = {".github/workflows/ci.yml": "on: pull_request\n"}
    scopes = "repo, workflow"
    rules = ()
    """These are the rulesets' rules, which hold for every branch."""
    jobless = ()
    """These are the conclusions of other workflows, which have started no job."""

    def rate_limit(self):
        body = {"message": "You have exceeded a secondary rate limit."}
        return web.json_response(body, status=403, headers={"Retry-After": str(self.limited_for)})

    def _resolve(self, call):
        if hasattr(call, "owner"):
            self._visible(call, self.repos.get(f"{call.owner}/{call.name}"), getattr(call, "number", None))

    def _user(self, name):
        return {"login": name, "id": self.user_ids[name]}

    def _brief(self, pull):
        def side(repo, branch, commit):
            label = f"{repo.name.partition('/')[0]}:{branch}"
            return {"ref": branch, "label": label, "sha": commit, "repo": {"id": repo.id}}

        return {
            "number": pull.number,
            "html_url": f"{self.url}/{pull.repo.name}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body,
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "head": side(pull.source, pull.branch, pull.head),
            "base": side(pull.repo, pull.base, pull.base_head),
            "merged_at": "2027-01-15T09:00:00Z" if pull.state == "merged" else None,
        }

    def _full(self, pull):
        known = pull.state == "open" and not pull.checking
        state = "dirty" if not pull.tree else "blocked" if pull.unmet() else "clean"
        return self._brief(pull) | {
            "merged": pull.state == "merged",
            "merge_commit_sha": pull.merge_commit,
            "mergeable": bool(pull.tree) if known else None,
            "mergeable_state": state if known else "unknown",
        }

    def _remark(self, note):
        shown = {"id": note.id, "user": self._user(note.by), "body": note.text, "created_at": note.at}
        if at := note.place:
            shown |= {"path": at.path, "diff_hunk": at.hunk}
            shown |= {"original_line": at.line, "original_commit_id": at.commit}
        return shown | ({"in_reply_to_id": note.thread} if note.thread else {})

    @route("GET", "/user")
    async def get_user(self, call):
        return web.json_response(self._user(call.user), headers={"X-OAuth-Scopes": self.scopes})

    @route("GET", R)
    async def get_repository(self, call):
        admin = call.repo.rights[call.user] == "admin"
        return {
            "id": call.repo.id,
            "default_branch": "main",
            "permissions": {"admin": admin, "push": call.repo.writes(call.user), "pull": True},
            "allow_merge_commit": "merge" in call.repo.methods,
            "allow_squash_merge": "squash" in call.repo.methods,
            "allow_rebase_merge": False,
        }

    @route("GET", R + "/rules/branches/{branch}", PAGES)
    async def list_rules(self, call):
        return Paged(list(self.rules))

    @route("GET", R + "/collaborators/{username}/permission")
    async def get_permission(self, call):
        if call.username not in self.user_ids:
            raise Refusal(404, f"{call.username} is not a user")
        return {"permission": call.repo.rights.get(call.username, "none")}

    @route("GET", R + "/pulls", f"state head {PAGES}")
    async def list_pulls(self, call):
        found = [self._brief(each) for each in reversed(call.repo.pulls)]
        found = [each for each in found if call.query.get("state", "open") in ("all", each["state"])]
        return Paged([each for each in found if call.query.get("head") in (None, each["head"]["label"])])

    @route("POST", R + "/pulls", needs="head base title", takes="body")
    async def create_pull(self, call):
        repo, head, base, body = call.repo, call.body["head"], call.body["base"], call.body.get("body", "")
        tips = [await repo.tip(head), await repo.tip(base)]
        if None in tips or tips[0] == tips[1]:
            raise _invalid(f"No commits between {base} and {head}")
        if len(body) > 65536 or len(call.body["title"]) > 256:
            raise _invalid("The title or the body is too long")
        if any((p.source.id, p.branch, p.base, p.state) == (repo.id, head, base, "open") for p in repo.pulls):
            raise _invalid(f"A pull request already exists for {call.owner}:{head}.")
        return self._full(await self._open(repo, repo, head, base, call.body["title"], body))

    @route("GET", R + "/pulls/{number}")
    async def get_pull(self, call):
        return self._full(call.pull)

    @route("PUT", R + "/pulls/{number}/merge", takes="sha merge_method")
    async def merge_pull(self, call):
        pull, method = call.pull, call.body.get("merge_method", "merge")
        if not call.repo.writes(call.user):
            raise Refusal(403, "Resource not accessible by personal access token")
        if pull.state != "open" or pull.draft or not pull.tree:
            raise Refusal(405, "Pull Request is not mergeable")
        if call.body.get("sha", pull.head) != pull.head:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if pull.unmet() and call.repo.rights[call.user] != "admin":
            raise Refusal(405, f"Required {pull.unmet()} are missing.")
        if method not in call.repo.methods:
            raise Refusal(405, "That kind of merge is not allowed on this repository.")
        await self._merge(pull, method)
        return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}

    @route("GET", R + "/commits/{commit}/status", PAGES)
    async def get_status(self, call):
        statuses = [
            {"id": c.id, "context": c.name, "state": _STATES[c.outcome], "description": c.summary or None}
            for c in call.repo.checks_on(call.commit)
            if c.log is None
        ]
        return Paged(statuses, "statuses", {"sha": call.commit})

    @route("GET", R + "/commits/{commit}/check-runs", f"filter {PAGES}")
    async def list_check_runs(self, call):
        runs = [
            {
                "id": each.id,
                "name": each.name,
                "status": "in_progress" if each.outcome == "pending" else "completed",
                "conclusion": None if each.outcome == "pending" else _STATES[each.outcome],
                "html_url": f"{self.url}/{call.repo.name}/actions/runs/1/job/{each.id}",
                "output": {"title": None, "summary": None},
                "app": {"slug": "github-actions"},
                "check_suite": {"id": each.id},
            }
            for each in call.repo.checks
            if each.commit == call.commit and each.log is not None
        ]
        return Paged(runs, "check_runs")

    @route("GET", R + "/actions/runs", f"head_sha {PAGES}")
    async def list_workflow_runs(self, call):
        """Each job has had a run of the one workflow to itself."""
        jobs = [c for c in call.repo.checks if c.commit == call.query["head_sha"] and c.log is not None]
        runs = [(each.id, 1, _STATES[each.outcome]) for each in jobs]
        runs += [(number, number, state) for number, state in enumerate(self.jobless, 2)]
        shown = [
            {"id": number, "check_suite_id": number, "workflow_id": workflow, "name": f"flow {workflow}"}
            | {"event": "pull_request", "conclusion": None if state == "pending" else state}
            | {"html_url": f"{self.url}/{call.repo.name}/actions/runs/{number}"}
            for number, workflow, state in reversed(runs)
        ]
        return Paged(shown, "workflow_runs")

    @route("GET", R + "/actions/jobs/{job}/logs")
    async def get_log(self, call):
        return web.Response(status=302, headers={"Location": f"{self.storage}/{call.job}?signature=1"})

    @route("GET", R + "/pulls/{number}/reviews", PAGES)
    async def list_reviews(self, call):
        return Paged(
            [
                {"id": r.id, "user": self._user(r.by), "body": r.text}
                | {"state": _VERDICTS[r.verdict], "submitted_at": r.at}
                for r in call.pull.reviews
            ]
        )

    @route("GET", R + "/issues/{number}/comments", PAGES)
    async def list_comments(self, call):
        return Paged([self._remark(each) for each in call.pull.notes if not each.place])

    @route("POST", R + "/issues/{number}/comments", needs="body")
    async def create_comment(self, call):
        return self._remark(self._note(call.pull, call.user, call.body["body"]))

    @route("GET", R + "/pulls/{number}/comments", PAGES)
    async def list_line_comments(self, call):
        return Paged([self._remark(each) for each in call.pull.notes if each.place])

    @route("POST", R + "/pulls/{number}/comments/{first}/replies", needs="body")
    async def create_reply(self, call):
        for note in call.pull.notes:
            if str(note.id) == call.first and note.place and not note.thread:
                return self._remark(self._note(call.pull, call.user, call.body["body"], note.place, note.id))
        raise Refusal(404, self.NOT_FOUND)
