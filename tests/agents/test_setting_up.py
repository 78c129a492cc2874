"""The settings for outside agents, `sidegate setup` and `sidegate doctor`."""

import json
import os
import shlex
import tomllib

import pytest
from pydantic import ValidationError

from gateway.cli import setup
from gateway.cli.agent_checks import check_agent
from gateway.settings import Settings, fitness, sources
from tests.agents.outside import KEY, entry


def test_a_presets_name_is_enough_and_an_entry_adds_to_it():
    agents = {"Claude": {}, "work": {"preset": "OpenCode", "env": {"KEY": KEY}}}
    claude, work = (settings := Settings(agents=agents)).agent_programs().values()
    assert (claude.command, claude.mode, work.args) == ("claude-agent-acp", "default", ["acp"])
    assert work.env["KEY"] == KEY and json.loads(work.env["OPENCODE_PERMISSION"])["bash"] == "ask"
    assert KEY in settings.secrets() and KEY not in repr(work)


@pytest.mark.parametrize(
    ("agents", "words"),
    [
        ({"claud": {}}, "No preset is named claud"),
        ({"mine": {"preset": "x", "command": "y"}}, "No preset is named x"),
        ({"Sidegate": {"command": "y"}}, "one short word"),
        ({"my agent": {"command": "y"}}, "one short word"),
    ],
)
def test_a_wrong_entry_is_refused(agents, words):
    with pytest.raises(ValidationError, match=words):
        Settings(agents=agents)


@pytest.mark.parametrize(
    ("given", "needs_key"),
    [
        ({}, True),
        ({"agents": {"codex": {}}}, False),
        ({"agents": {"codex": {}}, "model_url": "https://api.openai.com/v1"}, True),
    ],
)
def test_only_an_untouched_default_model_needs_no_key_beside_an_agent(given, needs_key):
    assert ("needs a key" in str(list(fitness.faults(Settings(**given), [])))) == needs_key


@pytest.mark.parametrize(
    ("given", "status", "words"),
    [
        (entry(), "ok", "mode careful"),
        (entry(mode=""), "warning", "without asking"),
        (entry("logged-out"), "failed", "not logged in"),
        ({"preset": "codex"}, "failed", "Install @agentclientprotocol/codex-acp"),
    ],
)
async def test_doctor_starts_it(tmp_path, given, status, words):
    *_, finding = await check_agent(Settings(agents={"coder": given}, data_dir=tmp_path), "coder")
    assert finding.status == status and words in f"{finding.detail} {finding.fix}"


def test_setup_offers_what_it_finds_and_then_needs_no_model(bare_machine, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "PATH": os.defpath})
    monkeypatch.chdir(tmp_path)
    for name in ("opencode", "gemini"):
        (bare_machine / name).write_text(f"#!/bin/sh\necho {shlex.quote('a broken install')} >&2\n")
        (bare_machine / name).chmod(0o755)
    answers = iter(["y", "n", "n"])
    monkeypatch.setattr("builtins.input", lambda _: next(answers, ""))
    setup.setup()
    assert tomllib.loads(sources.config_file().read_text()) == {"agents": {"opencode": {}}}
    assert "a broken install" in capsys.readouterr().out
