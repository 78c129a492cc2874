import asyncio
import os

import pytest

from core.files.catalogue import catalogue_of
from core.files.skills import Catalogue
from core.model.types import Model
from core.tools.skill import skill_tool
from core.tools.tool import Context, ToolError


@pytest.fixture
def discover(workers, hosts):
    return lambda workspace, shared: catalogue_of(workers, "ann", hosts.open(workspace), shared)


def write(folder, text=None, description="Does it"):
    folder.mkdir(parents=True)
    text = text or f"---\nname: {folder.name}\ndescription: {description}\n---\nSteps.\n"
    (folder / "SKILL.md").write_text(text)


async def test_a_bare_workspace_teaches_nothing(discover, workspace):
    assert await discover(workspace, workspace.parent / "missing") == Catalogue()


async def test_skills_come_sorted_and_the_workspace_wins(discover, workspace, tmp_path):
    write(workspace / ".agents/skills/zip", description="Mine")
    write(
        workspace / "skills/2048", "\ufeff---\r\nname: 2048\r\ndescription: |\r\n  Two\r\n  lines\r\n---\r\n"
    )
    write(tmp_path / "shared/zip", description="Theirs")
    write(tmp_path / "elsewhere/pdf")
    (tmp_path / "shared/pdf").symlink_to(tmp_path / "elsewhere/pdf")
    catalogue = await discover(workspace, tmp_path / "shared")
    found = [(skill.name, skill.description) for skill in catalogue.skills]
    assert found == [("2048", "Two lines"), ("pdf", "Does it"), ("zip", "Mine")]
    assert not catalogue.problems


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\ndescription: b\n\nSteps", "between --- lines"),
        ("Ship\n---\ndisable-model-invocation: true\n---\n", "must come first"),
        ("Ship\n\n---\ndisable-model-invocation: true\n---\n", "must come first"),
        ("---\n---\n", "description"),
        ("---\nname: a\n---\n", "description"),
    ],
)
async def test_a_malformed_skill_is_named_and_the_rest_load(discover, workspace, text, cause):
    write(workspace / "skills/bad", text)
    write(workspace / "skills/good")
    catalogue = await discover(workspace, None)
    assert [skill.name for skill in catalogue.skills] == ["good"]
    [problem] = catalogue.problems
    assert problem.startswith("skills/bad/SKILL.md: ") and cause in problem


async def test_links_out_of_the_workspace_and_fifos_are_not_read(discover, workspace, tmp_path):
    write(tmp_path / "out/skills/secret")
    (workspace / "skills/pipe").mkdir(parents=True)
    os.mkfifo(workspace / "skills/pipe/SKILL.md")
    (workspace / ".agents").symlink_to(tmp_path / "out")
    (workspace / "skills/secret").symlink_to(tmp_path / "out/skills/secret")
    (workspace / "AGENTS.md").symlink_to(tmp_path / "out/skills/secret/SKILL.md")
    catalogue = await discover(workspace, None)
    assert not catalogue.skills and len(catalogue.problems) == 3
    assert catalogue.instructions == ""


async def test_the_number_of_skills_and_the_size_of_instructions_are_bounded(discover, workspace):
    for number in range(101):
        write(workspace / f"skills/s{number}")
    catalogue = await discover(workspace, None)
    assert len(catalogue.skills) == 100 and "first 100 of its 101" in catalogue.problems[0]
    (workspace / "AGENTS.md").write_text("x" * 50_000)
    catalogue = await discover(workspace, None)
    assert catalogue.instructions == "x" * 32_000 + "\n[Cut at 32,000 bytes. The rest is in AGENTS.md.]"


async def test_the_tool_loads_a_body_and_says_where_its_files_are(workers, hosts, workspace, tmp_path):
    write(tmp_path / "shared/pdf")
    context = Context(
        conversation=1,
        turn=1,
        call="c",
        workspace=hosts.open(workspace),
        model=Model(name="m", url="", id=""),
    )
    tool = skill_tool(tmp_path / "shared", workers)
    loaded = await tool.run({"name": " PDF"}, context)
    assert loaded.startswith("Steps.\n") and str(tmp_path / "shared/pdf") in loaded
    with pytest.raises(ToolError, match="There are: pdf"):
        await tool.run({"name": "../pdf"}, context)
    write(workspace / "skills/zip")
    assert (await tool.run({"name": "zip"}, context)).endswith("files are in skills/zip.]")


async def test_claude_md_is_read_where_there_is_no_agents_md(discover, workspace):
    for name in ("CLAUDE.md", "AGENTS.md"):
        (workspace / name).write_text(f"From {name}")
        catalogue = await discover(workspace, None)
        assert (catalogue.instructions, catalogue.instructions_file) == (f"From {name}", name)


async def test_no_worker_or_host_is_needed_while_nothing_changes(discover, workers, hosts, workspace):
    write(workspace / "skills/zip")
    await asyncio.sleep(0.1)  # Files newer than this are not trusted to stay as they are.
    first = await discover(workspace, None)
    await workers.close()
    await hosts.aclose()
    assert first.skills and await discover(workspace, None) == first
    assert await discover(workspace / "missing", None) == Catalogue()


@pytest.mark.parametrize("pause", [0, 0.1])
async def test_each_kind_of_change_is_noticed(discover, workspace, tmp_path, pause):
    async def described():
        await asyncio.sleep(pause)
        return [skill.description for skill in (await discover(workspace, tmp_path / "shared")).skills]

    assert await described() == []
    write(tmp_path / "shared/a", description="one")
    (workspace / "skills/b").mkdir(parents=True)
    assert await described() == ["one"]
    (file := workspace / "skills/b/SKILL.md").write_text("---\ndescription: two\n---\n")
    assert await described() == ["one", "two"]
    before = file.stat()
    file.write_text("---\ndescription: six\n---\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await described() == ["one", "six"]
    file.unlink()
    assert await described() == ["one"]
