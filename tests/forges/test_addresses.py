import pytest

from core.forges.errors import BadToken, NotFound
from core.forges.kinds import connect, locate
from core.forges.types import Repository
from core.support.clock import Clock

SITES = {
    "hub": ("github", "https://github.com"),
    "firm": ("github", "https://code.example:8443/"),
    "lab": ("gitlab", "https://git.example"),
    "tea": ("gitea", "https://git.example/tea"),
}
FORGES = {name: connect(kind, url, "token", None, Clock()) for name, (kind, url) in SITES.items()}


@pytest.mark.parametrize(
    ("remote", "name", "repo"),
    [
        ("https://github.com/a/b", "hub", "a/b"),
        ("https://me:secret@GitHub.com:443/a/b.js.git/", "hub", "a/b.js"),
        ("git@github.com:a/b.git", "hub", "a/b"),
        ("ssh://git@ssh.github.com:443/a/b.git", "hub", "a/b"),
        ("https://code.example:8443/a/b.git", "firm", "a/b"),
        ("code.example:/a/b", "firm", "a/b"),
        ("https://git.example/a/b/c/d.git", "lab", "a/b/c/d"),
        ("ssh://git@git.example:2222/a/b/c.git", "lab", "a/b/c"),
        ("https://git.example/teapot/b", "lab", "teapot/b"),
        ("https://git.example/tea/a/b.git", "tea", "a/b"),
        ("git@git.example:a/b.git", "tea", "a/b"),
    ],
)
def test_a_remote_is_matched(remote, name, repo):
    assert locate(FORGES.values(), remote) == (FORGES[name], repo)


@pytest.mark.parametrize(
    "remote",
    [
        *("", "/srv/a/b", "file://github.com/a/b", "https://[/a/b", "https://github.com:x/a/b"),
        *(
            "https://github.com.example/a/b",
            "https://github.com@other.example/a/b",
            "https://code.example/a/b",
        ),
        *(
            "https://github.com/a",
            "https://github.com/a/b/c",
            "https://github.com/../b",
            "git@github.com:a/%3F",
        ),
    ],
)
def test_other_remotes_are_not(remote):
    assert locate(FORGES.values(), remote) is None


@pytest.mark.parametrize(
    ("name", "address", "expected"),
    [
        ("hub", "https://github.com/a/pull/pull/7/files?w=1#top", ("a/pull", 7)),
        ("hub", "https://github.com/a/b/issues/7", None),
        ("lab", "https://git.example/a/b/c/-/merge_requests/7/diffs", ("a/b/c", 7)),
        ("tea", "https://git.example/tea/a/b/pulls/7", ("a/b", 7)),
        ("tea", "https://git.example/a/b/pulls/7", None),
    ],
)
def test_a_pull_requests_address_is_read(name, address, expected):
    assert FORGES[name].pull_at(address) == expected


@pytest.mark.parametrize(
    ("url", "root"),
    [
        ("https://github.com/", "https://api.github.com"),
        ("https://firm.ghe.com", "https://api.firm.ghe.com"),
        ("https://code.example", "https://code.example/api/v3"),
    ],
)
def test_each_github_has_its_api(url, root):
    assert connect("github", url, "token", None, Clock())._root() == root


def test_bad_names_and_tokens_are_refused():
    with pytest.raises(NotFound):
        FORGES["hub"].git_url("a/../b")
    with pytest.raises(BadToken):
        connect("gitea", "https://git.example", "a\nb", None, Clock())


def test_templates_and_workflows_are_found_in_any_case():
    found = Repository("main", True, (), (".github/template.md", "template.md"), (".github/workflows",))
    assert found.template(["template.md", ".github/TEMPLATE.md"]) == ".github/TEMPLATE.md"
    assert found.template(["README.md"]) is None
    assert all(map(found.is_workflow, [".github", ".GitHub/Workflows/ci.yml"]))
    assert not any(map(found.is_workflow, [".github/workflows.md", "docs/.github/workflows/ci.yml"]))
