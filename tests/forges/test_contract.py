"""The contract, on the fakes of GitHub and GitLab."""

from tests.forges.contract import *  # noqa: F403
