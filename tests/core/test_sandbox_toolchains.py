"""What a command gets of the folders on the gateway's PATH, in real bubblewrap."""

import os
import shutil
import subprocess
import zipapp

import pytest

from core.host.policy import Policy
from core.host.sandbox import interpreter, view
from core.host.sandbox import planner as planning
from core.host.sandbox import toolchains as finding
from core.host.sandbox.bubblewrap import Bubblewrap
from core.host.sandbox.installed import Reader
from core.host.sandbox.planner import Planner
from core.host.sandbox.programs import Installation
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import installed, printed, script, write

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n"
BACKUP = "echo backed up # mysql -phunter2"
FILES = (
    *(".ssh/id_ed25519", ".cargo/credentials.toml", ".cargo/bin/.env", ".cargo/bin/deploy", ".npmrc"),
    *(".nvm/.npmrc", ".nvm/versions/node/v20/etc/npmrc", ".pyenv/versions/3.12/pip.conf", ".pyenv/notes"),
    *(".local/share/keyrings/login", ".local/bin/token.txt", "scripts/passwords.csv", "go/src/private.go"),
    *(".config/git/credentials", ".local/share/uv/credentials/credentials.toml", "diary"),
    *("bin/notes", "bin/old/backup", ".local/lib/common.sh", "dotfiles/lib/common.sh", "dotfiles/bin/hosts"),
    *(".local/share/pipx/venvs/ruff/bin/activate", "conda/conda-meta/state", ".local/share/pnpm/rc"),
    *("conda/envs/app/etc/conda/activate.d/env_vars.sh", "maven/conf/settings.xml"),
)
SCRIPTS = (
    *("bin/backup", ".local/bin/release", "scripts/mine", "go/bin/push", "dotfiles/bin/sync-all"),
    *("dotfiles/loose", "dotfiles/shims/psql-live", "reports/bin/report", ".local/bin/edited"),
)
LINKS = {
    ".local/bin/ruff": ".local/share/pipx/venvs/ruff/bin/ruff",
    ".local/bin/key": ".ssh/id_ed25519",
    ".local/bin/linked": "dotfiles/loose",
    ".local/bin/single": "downloads/single",
    "bin/sync-all": "dotfiles/bin/sync-all",
    "bin/kept": "dotfiles/bin/kept",
    "bin/mvn": "maven/bin/mvn",
    ".nvm/versions/node/v20/bin/npm": ".nvm/versions/node/v20/lib/node_modules/npm/cli.js",
    ".yarn/bin/tsc": ".config/yarn/global/node_modules/.bin/tsc",
    ".config/yarn/global/node_modules/.bin/tsc": ".config/yarn/global/node_modules/typescript/tsc",
}
FOLDERS = (
    *(
        "bin",
        ".pyenv/shims",
        ".nvm/versions/node/v20/bin",
        ".cargo/bin",
        ".local/bin",
        "scripts",
        "go/bin",
        "",
    ),
    *("dotfiles/shims", "reports/bin", "conda/condabin", ".yarn/bin", ".local/share/pnpm", "gradle/bin"),
    ".sdkman/candidates/kotlin/current/bin",
)
PNPM = """basedir=$(dirname "$(echo "$0" | sed -e 's,\\\\,/,g')")\ncat "$basedir/global/5/name\""""


def binary(path):
    """This program prints its arguments."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy("/bin/echo", path)


def reader(home, program, data, make=script):
    """Makes a program that prints its name, which it reads from another part of its installation."""
    write(home / data, f"{os.path.basename(program)}\n")
    make(home / program, f"cat {home / data}")


@pytest.fixture
def toolchains(desk, monkeypatch):
    home = desk.home
    script(home / ".pyenv/versions/3.12/bin/python", "echo python")
    script(home / ".pyenv/shims/python", f"exec {home}/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python")
    write(home / ".pyenv/version", "3.12")
    for name in (".nvm/versions/node/v20/bin/node", "go/bin/gopls", "downloads/single", "dotfiles/bin/kept"):
        binary(home / name)
    for name in (".cargo/bin/rustup", ".local/bin/uv"):
        binary(home / name)
    write(home / ".rustup/toolchains/stable", "rust\n")
    write(home / ".local/share/uv/python/name", "uv\n")
    for name in (".local/share/pipx/venvs/ruff/pyvenv.cfg", "maven/bin/m2.conf", "reports/lib/mysql.jar"):
        write(home / name)
    reader(home, LINKS[".local/bin/ruff"], ".local/share/pipx/venvs/ruff/lib/name", installed)
    reader(home, ".local/bin/aws", ".local/lib/python3.12/site-packages/name", installed)
    reader(home, "maven/bin/mvn", "maven/boot/name")
    reader(home, "gradle/bin/gradle", "gradle/lib/gradle-launcher-8.jar")
    reader(home, "conda/condabin/conda", "conda/conda-meta/name")
    reader(home, ".sdkman/candidates/kotlin/2/bin/kotlin", ".sdkman/candidates/kotlin/2/lib/name")
    reader(home, ".config/yarn/global/node_modules/typescript/tsc", ".config/yarn/global/node_modules/name")
    script(home / LINKS[".nvm/versions/node/v20/bin/npm"], "echo npm")
    script(home / ".local/share/pnpm/vite", PNPM)
    write(home / ".local/share/pnpm/global/5/name", "vite\n")
    installed(home / ".local/bin/edited", "true")
    script(home / "bin/forward", f'exec {home}/downloads/single "$@"')
    script(home / "bin/forward-loose", f'exec {home}/dotfiles/loose "$@"')
    for name in SCRIPTS:
        script(home / name, BACKUP)
    for name in FILES:
        write(home / name, KEY if "id_" in name or "deploy" in name else "hunter2\n")
    for name, target in {**LINKS, ".sdkman/candidates/kotlin/current": ".sdkman/candidates/kotlin/2"}.items():
        (link := home / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(home / target, link.parent))
    monkeypatch.setenv("PATH", ":".join([*(str(home / each) for each in FOLDERS), os.environ["PATH"]]))


async def test_an_owner_gets_the_toolchains_read_only_and_a_user_does_not(desk, toolchains):
    scripts = ["python", "ruff", "aws", "mvn", "gradle", "conda", "kotlin", "tsc", "npm", "vite"]
    binaries = ["node", "gopls", "single", "kept", "rustup", "forward"]
    work = [*scripts, *(f"{name} {name}" for name in binaries)]
    work += ['cat "$RUSTUP_HOME/toolchains/stable" ~/.local/share/uv/python/name']
    assert (await desk.output("; ".join(work))).split() == [*scripts, *binaries, "rust", "uv"]
    assert (await desk.run(f"touch {desk.home}/.cargo/bin/new"))[0]
    assert await desk.output(f"ls -A {desk.home} ~/.pyenv 2>/dev/null | tail -n +2", owner=False) == "code"


async def test_no_script_or_credential_comes_along_with_a_toolchain(desk, toolchains):
    search = f"grep -Rs hunter2 {desk.home} ~ /etc; env | grep hunter2; true"
    assert await desk.output(search) == ""
    write(desk.home / ".cargo/bin/later.key", "hunter2")
    script(desk.home / "go/bin/gopls", BACKUP)
    script(desk.home / "downloads/single", BACKUP)
    assert await desk.output(search) == ""


async def test_a_script_that_is_written_while_a_command_runs_is_not_shown(desk, monkeypatch):
    tool = binary(desk.home / "bin/tool")
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    job = await desk.start(f"tool up; until [ -e go ]; do sleep 0.01; done; ls {tool.parent}")
    await printed(job, "up")
    script(desk.home / "bin/backup", BACKUP)
    write(desk.workspace / "go")
    assert (await job.wait(), job.output.read()[0].split()) == (0, ["up", "tool"])


async def test_a_withheld_script_says_which_setting_shows_it(desk, toolchains):
    names = ["bin/backup", "bin/sync-all", ".local/bin/linked", "scripts/mine", "bin/forward-loose"]
    work = "; ".join(map(os.path.basename, names))
    code, text = await desk.run(work)
    assert code == 126 and [line.split()[0] for line in text.splitlines()] == [
        str(desk.home / name) for name in names
    ]
    assert f"leads to {desk.home}/dotfiles/loose," in text
    assert text.count("this workspace's `read`, or to `sandbox_paths`") == len(names)
    read = [desk.home / name for name in (*names[:3], "bin/notes", "bin/old")]
    await desk.open({desk.workspace: WorkspaceOptions(read=read)}, shown=[desk.home / "scripts"])
    assert await desk.output(f"{work}; cat ~/bin/notes ~/bin/old/*") == "backed up\n" * 5 + "hunter2\nhunter2"
    assert (await desk.run("release"))[0] == 126


async def test_a_withheld_wrapper_gives_way_to_the_program_that_it_wraps(desk, monkeypatch):
    for name in ("git", "ls"):
        script(desk.home / "bin" / name, BACKUP)
    monkeypatch.setenv("PATH", str(desk.home / "bin"), prepend=os.pathsep)
    assert await desk.output("git init -q inner && ls") == "inner"


@pytest.mark.parametrize("owner", [False, True])
async def test_the_operators_scripts_among_the_system_folders_are_withheld_too(desk, monkeypatch, owner):
    local = binary(desk.folder / "usr/local/bin/tool").parent
    script(local / "backup", BACKUP)
    installed(local / "aws", "echo aws")
    for module in (finding, view):
        monkeypatch.setattr(module, "SYSTEM_FOLDERS", (*module.SYSTEM_FOLDERS, desk.folder / "usr"))
    monkeypatch.setattr(finding, "_LOCAL_FOLDERS", [local])
    (planner := Planner(desk.folder / "own")).prepare(policy := Policy(workspace=desk.workspace, owner=owner))
    options = planner.for_command(policy, Installation("")).options
    work = f"cd {local}; grep -r hunter2 .; ./tool tool; ./aws; ./backup"
    done = subprocess.run(
        [*Bubblewrap(enabled=True).launcher(), *options, "sh", "-c", work], capture_output=True
    )
    assert done.stdout.split() == [b"tool", b"aws"] and b"backup is withheld" in done.stderr


@pytest.mark.parametrize("copies_run", [True, False])
async def test_only_a_large_binary_costs_a_mount_unless_a_copy_could_not_run(desk, monkeypatch, copies_run):
    names = ["large", *(f"small{number}" for number in range(30))]
    folder = desk.home / "bin"
    for name in names:
        binary(folder / name)
    os.truncate(folder / "large", 2**20)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setattr(planning, "_runs_programs", lambda _: copies_run)
    (planner := Planner(desk.folder / "own")).prepare(policy := Policy(workspace=desk.workspace, owner=True))
    options = planner.for_command(policy, Installation("")).options
    assert [name for name in names if str(folder / name) in options] == (["large"] if copies_run else names)
    work = ["sh", "-c", f"cd {folder}; ./large a; ./small7 b"]
    assert subprocess.check_output([*Bubblewrap(enabled=True).launcher(), *options, *work]) == b"a\nb\n"


def test_a_runner_looks_for_no_library_in_the_workspace(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/cuda/lib:lib:")
    assert interpreter.library_path() == {"LD_LIBRARY_PATH": "/opt/cuda/lib"}


ENTRY_POINT = """#!/opt/app/bin/python3
import sys
from black import main
if __name__ == "__main__":
    {}
    sys.exit(main())
"""


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (ENTRY_POINT.format(r"sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0])"), True),
        (ENTRY_POINT.format("sys.argv[0] = sys.argv[0].removesuffix('.exe')"), True),
        (
            ENTRY_POINT.format('if sys.argv[0].endswith(".exe"):\n        sys.argv[0] = sys.argv[0][:-4]'),
            True,
        ),
        (ENTRY_POINT.format("sys.argv[0] = 'hunter2'"), False),
        (ENTRY_POINT.format("sys.argv += ['-p', '1234']"), False),
        ("#!/usr/local/bin/python3.13\n\nimport pydoc\nif __name__ == '__main__':\n    pydoc.cli()\n", True),
        (
            "#!/usr/local/bin/python3.13\n\nimport pydoc\nif __name__ == '__main__':\n    main('hunter2')\n",
            False,
        ),
        ("#!/usr/local/bin/ruby\n#--\n# Copyright 2006 by Chad Fowler, Rich Kilmer\n", True),
        ("#!/usr/bin/ruby\n#\n# This file was generated by RubyGems.\n#\n", True),
        ('#!/bin/sh\nexec /usr/bin/mysql "$@"\n', True),
        ('#!/bin/sh\nexec /usr/bin/mysql -phunter2 "$@"\n', False),
        ('#!/usr/bin/env -S PASSWORD=hunter2 sh\nexec /usr/bin/mysql "$@"\n', False),
        ("mysql -phunter2\n", False),
        ("\x7fELF\2\1\1" + "\0" * 9 + "\4\0 a core dump", False),
    ],
)
def test_a_script_is_a_persons_unless_it_has_an_installers_form(tmp_path, text, shown):
    (found := Reader(tmp_path)).add(write(tmp_path / "tool", text, 0o755))
    assert (list(found.programs.copied), found.programs.withheld) == (
        ["tool"] * shown,
        ["tool"] * (not shown),
    )


def test_a_zip_application_counts_as_a_binary(tmp_path):
    zipapp.create_archive(write(tmp_path / "app/__main__.py").parent, tmp_path / "tool", "/usr/bin/python3")
    (found := Reader(tmp_path)).add(tmp_path / "tool")
    assert list(found.programs.copied) == ["tool"]


async def test_dotnet_comes_with_its_sdk(desk, monkeypatch):
    binary(desk.home / ".dotnet/dotnet")
    for name in ("host/fxr/8/fxr", "sdk/8/sdk", "corefx/cryptography/key"):
        write(desk.home / ".dotnet" / name, f"{os.path.basename(name)} ")
    monkeypatch.setenv("PATH", f"{desk.home}/.dotnet:{os.environ['PATH']}")
    assert (
        await desk.output(f"dotnet $(cat {desk.home}/.dotnet/*/*/* {desk.home}/.dotnet/*/*/*/* 2>&-)")
        == "sdk fxr"
    )
