import pytest


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path_factory):
    """No test may find an agent or a login that is on this machine, so PATH has only these programs."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setattr("core.agents.acp.programs.search_path", lambda: [str(folder)])
    return (folder := tmp_path_factory.mktemp("bin"))
