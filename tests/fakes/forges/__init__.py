from tests.fakes.forges.github import FakeGitHub
from tests.fakes.forges.gitlab import FakeGitLab

__all__ = ["FakeGitHub", "FakeGitLab"]
