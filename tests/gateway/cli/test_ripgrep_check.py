import pytest


@pytest.mark.parametrize("installed", [True, False])
async def test_doctor_says_when_ripgrep_is_missing(sidegate, home, model, web, monkeypatch, installed):
    home.export(model.env(), web.env(), sandbox="false")
    (programs := home.root / "bin").mkdir()
    if installed:
        (programs / "rg").touch(0o755)
    monkeypatch.setattr("core.workspace.routes.own_ripgrep", str)
    monkeypatch.setenv("PATH", str(programs))
    ran = await sidegate("doctor")
    assert (ran.status, "ripgrep: is not installed" in ran.out) == (0, not installed)
