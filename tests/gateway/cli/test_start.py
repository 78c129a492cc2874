import re
import subprocess
import sys
from pathlib import Path

import pytest

from gateway.cli import main, run, start

HEAVY = {"aiogram", "discord", "aiohttp", "httpx", "mcp", "pydantic", "rich", "prompt_toolkit"}


def imported_by(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    code += "from gateway.cli import main; main()"
    ran = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, input="")
    assert "Traceback" not in ran.stderr
    return ran.stdout + ran.stderr, HEAVY & set(ran.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(("flag", "shown"), [("--help", "doctor"), ("--version", "sidegate 0.3.")])
def test_help_and_version_import_no_library(home, flag, shown):
    said, libraries = imported_by(flag)
    assert shown in said
    assert not libraries


def test_a_refusal_imports_no_platform(home):
    home.export(telegram_token="half")
    said, libraries = imported_by()
    assert "SIDEGATE_TELEGRAM_TOKEN" in said
    assert libraries == {"pydantic"}


@pytest.mark.parametrize("command", [[], ["chat"]])
async def test_with_no_settings_and_no_terminal_it_says_what_to_do(sidegate, home, command):
    ran = await sidegate(*command)
    assert ran.status == 78
    for words in ("sidegate setup", "SIDEGATE_TELEGRAM_TOKEN", "SIDEGATE_MODEL_KEY"):
        assert words in ran.err
    assert not home.data.exists()


async def test_with_no_token_it_points_to_chat(sidegate, home, model):
    home.export(model.env())
    ran = await sidegate()
    assert ran.status == 78
    assert "sidegate chat" in ran.err


@pytest.mark.parametrize(
    ("on_path", "advice"), [(False, "`.venv/bin/sidegate setup`"), (True, "`sidegate setup`")]
)
async def test_with_no_token_a_terminal_gets_the_chat_and_a_command_that_works(
    sidegate, home, model, monkeypatch, tmp_path, on_path, advice
):
    home.export(model.env())
    (tmp_path / "sidegate").touch(0o755 if on_path else 0o644)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.argv", [".venv/bin/sidegate"])
    monkeypatch.setattr(start, "at_a_terminal", lambda: True)
    monkeypatch.setattr(run, "chat", (chats := []).append)
    ran = await sidegate()
    assert (ran.status, [each.model_url for each in chats]) == (0, [model.url])
    assert advice in ran.out


async def test_a_misspelt_setting_stops_start_up(sidegate, home):
    home.export(telegram_tokn="1:a")
    ran = await sidegate()
    assert ran.status == 78
    assert "Did you mean SIDEGATE_TELEGRAM_TOKEN?" in ran.err


def test_the_docs_list_every_command_and_flag(capsys):
    def flags(text):
        return set(re.findall(r"--\w+", text)) - {"--help"}

    def help_for(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return capsys.readouterr().out

    page = (Path(__file__).parents[3] / "docs" / "operating.md").read_text(encoding="utf-8")
    listed = {name: flags(rest) for name, rest in re.findall(r"(?m)^\| `sidegate (\w+)(.*?)`", page)}
    assert listed == {name: flags(help_for(name)) for name in re.findall(r"(?m)^    (\w+)", help_for())}


@pytest.mark.parametrize("command", [[], ["setup"], ["doctor"], ["service"]])
def test_windows_is_refused_before_anything_that_it_lacks_is_imported(home, command):
    code = "import sys; sys.modules.update(dict.fromkeys(['resource', 'fcntl', 'termios', 'pwd', 'grp']))\n"
    code += "from gateway.cli import main; sys.platform = 'win32'; sys.exit(main())"
    ran = subprocess.run([sys.executable, "-c", code, *command], capture_output=True, text=True, input="")
    assert ran.returncode == 78
    assert "WSL" in ran.stderr


def test_checking_accounts_imports_no_platform(home):
    home.export(owners="telegram:ann, discord:1", model_url="http://models.test/v1")
    said, libraries = imported_by()
    assert "names change hands" in said
    assert libraries == {"pydantic"}
