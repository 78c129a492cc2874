"""The parts of GitHub's answers that Gitea's have too."""

from datetime import datetime

from pydantic import BaseModel

from core.forges.types import Comment, Mergeability, Pull


class User(BaseModel):
    login: str


class Rights(BaseModel):
    push: bool = False


class Permission(BaseModel):
    permission: str

    @property
    def writes(self) -> bool:
        return self.permission in ("write", "admin", "owner")


class Numbered(BaseModel):
    id: int


class Side(BaseModel):
    ref: str
    label: str | None = None
    sha: str
    repo: Numbered | None = None


class PullRequest(BaseModel):
    number: int
    html_url: str
    title: str
    state: str
    draft: bool = False
    base: Side
    head: Side
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable: bool | None = None
    mergeable_state: str = "unknown"

    def pull(self, branch: str, mergeable: Mergeability) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            title=self.title,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            draft=self.draft,
            base=self.base.ref,
            branch=branch,
            head=self.head.sha,
            ref=f"refs/pull/{self.number}/head",
            fork=self.head.repo != self.base.repo,
            mergeable=mergeable,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
        )


class Written(BaseModel):
    id: int
    user: User | None = None
    body: str | None = None

    @property
    def author(self) -> str:
        """Returns the author's name, which a deleted account lacks."""
        return self.user.login if self.user else ""


class Remark(Written):
    created_at: datetime

    def comment(self, kind: str = "comment") -> Comment:
        return Comment(f"{kind}-{self.id}", self.author, self.body or "", self.created_at)


class Verdict(Written):
    state: str
    submitted_at: datetime | None = None
    dismissed: bool = False
    comments_count: int = 0

    def comments(self) -> list[Comment]:
        if self.state == "PENDING" or not self.submitted_at:
            return []
        return [Comment(f"review-{self.id}", self.author, self.body or "", self.submitted_at)]


def standing(reviews: list[Verdict]) -> dict[str, bool]:
    """Says who approves and who asks for changes. A review that only comments changes neither."""
    verdicts: dict[str, bool] = {}
    for review in sorted(reviews, key=lambda each: each.id):
        if review.state == "DISMISSED" or review.dismissed:
            verdicts.pop(review.author, None)
        elif review.state in ("APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES"):
            verdicts[review.author] = review.state == "APPROVED"
    return verdicts
