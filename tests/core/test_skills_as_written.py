"""Skills and instructions as people write them for other agents."""

from pathlib import Path

import pytest

from core.files.skills import parsed
from core.host.files.skills import survey
from core.host.operations import Here
from tests.core.engine.driving import calling, use


def surveyed(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return survey.function(Here(root=root))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("words", ["Plant care: ferns", "Posts to #general", "[é] b", '"A" or b'])
def test_a_loose_header_loads_whole(workspace, words, encoding):
    text = f"---\r\ndescription:\xa0{words}\r\nargument-hint: [pot] [litres]\r\n---\r\n"
    found = surveyed(workspace, {"skills/garden/ferns/SKILL.md": text.encode(encoding)}).found
    [skill] = parsed(found, []).skills
    assert (skill.name, skill.description, skill.folder) == ("ferns", words, Path("skills/garden/ferns"))


@pytest.mark.parametrize(
    ("text", "description", "manual"),
    [
        ("# Fern\ncare\n\nSteps", "Fern care", False),
        ("---\nname: Ferns (C++)\n---\n\nWaters them.\n\nSteps", "Waters them.", False),
        ("---\nDescription: Waters.\nwhen_to_use: If dry.\n---\n", "Waters. If dry.", False),
        ("---\ndescription: Waters.\ndisable_model_invocation: true\n---\n", "Waters.", True),
        pytest.param(f"---\ndescription: {'x' * 1100}\n---\n", "x" * 1100, False, id="long"),
        pytest.param(f"---\ndescription: {'x' * 3000}\n---\n", "x" * 1536 + "…", False, id="longer"),
    ],
)
def test_a_header_may_be_partial_or_missing(workspace, text, description, manual):
    [skill] = parsed(surveyed(workspace, {"skills/ferns/SKILL.md": text}).found, []).skills
    assert (skill.name, skill.description, skill.manual) == ("ferns", description, manual)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le"])
def test_another_encoding_is_named(workspace, encoding):
    result = surveyed(workspace, dict.fromkeys(["AGENTS.md", "skills/a/SKILL.md"], "苹果 a".encode(encoding)))
    assert ["not UTF-8" in each for each in (*result.found, result.instructions)] == [True] * 3


def test_includes_stay_inside_and_bounded(workspace):
    (workspace.parent / "out").write_text("SECRET")
    (workspace / "link").symlink_to("../out")
    top = "See @docs/a.md. `@code` @../out @link @ann @big"
    files = {"CLAUDE.md": top, "docs/a.md": "@b.md @../CLAUDE.md", "docs/b.md": "Tabs", "code": "SECRET"}
    result = surveyed(workspace, files | {"big": "x" * 50_000})
    assert "From docs/b.md:\nTabs" in result.instructions and "SECRET" not in result.instructions
    assert result.instructions.count(top) == 1 and 31_000 < len(result.instructions) < 32_200


async def test_only_people_run_a_manual_skill(rig):
    text = "---\ndescription: Ships it\ndisable-model-invocation: true\n---\nSteps"
    surveyed(rig.workspace(), {"skills/ops/ship/SKILL.md": text})
    await rig.start()
    assert "Only a person" in await use(rig, calling("skill", name="ship"))
    assert "Ships it" not in rig.model.requests[0].system
    steps = iter([calling("skill", name="ship"), "done"])
    rig.model.script = lambda _: next(steps)
    await rig.ask("/ship now")
    assert b"other files are in skills/ops/ship" in rig.model.requests[-1].raw
