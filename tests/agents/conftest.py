import pytest

from core.host.policy import Command


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path_factory):
    """No test may find an agent or a login that is on this machine, so PATH has only these programs."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setattr("core.host.sandbox.programs.search_path", lambda: [str(folder)])

    def command(name, **how):  # No patch reaches a host, so it is given a whole path.
        return Command(name if "/" in name else str(folder / name), **how)

    monkeypatch.setattr("core.agents.acp.process.Command", command)
    return (folder := tmp_path_factory.mktemp("bin"))
