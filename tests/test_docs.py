"""The manual agrees with the code."""

import re
import tomllib
from contextlib import aclosing
from pathlib import Path

import pytest

from core.tools.tool import Context
from gateway.settings import Settings
from tests import commands_page
from tests.core.sandboxing import Hosts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_command_table_has_each_command_with_its_argument():
    assert page("commands.md") == commands_page.page(), "run python -m tests.commands_page"


async def test_the_tool_table_has_each_tool_and_says_which_side_chats_get(rig):
    await rig.start(model_vision=True)
    await rig.ask("hi")
    await rig.ask("/side hi")
    rows = re.findall(r"^\| (`.+`) \|.+\| (yes|no) \|$", page("agent.md"), re.MULTILINE)
    documented = {name: in_side == "yes" for names, in_side in rows for name in re.findall(r"\w+", names)}
    main, side = rig.model.requests
    assert documented == {name: name in side.tools for name in main.tools}


@pytest.mark.parametrize("name", ["agent.md", "getting-started.md", "settings.md", "sharing.md"])
def test_the_toml_examples_are_valid_settings(name):
    (example,) = re.findall(r"```toml\n(.*?)```", page(name), re.DOTALL)
    written = tomllib.loads(example)
    assert Settings.model_validate(written).model_fields_set >= written.keys()


async def test_the_example_tool_works(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", page("contributors/contributing.md"), re.DOTALL)
    exec(example, names := {})
    (tmp_path / "notes.txt").write_text("one two three")
    async with aclosing(Hosts(tmp_path / "data")) as hosts:
        context = Context(conversation=1, turn=1, call="1", workspace=hosts.open(tmp_path), model=None)
        assert await names["count_words"].run({"file_path": "notes.txt"}, context) == "3"


async def test_each_metric_is_listed(rig):
    await rig.start(model_vision=True)
    offered = {reading.name for reading in await rig.gateway.readings()}
    assert set(re.findall(r"`(sidegate_\w+)", page("operating.md"))) == offered


@pytest.mark.parametrize(
    "path", [*PAGES, *sorted(ROOT.glob("gateway/texts/*/*.toml"))], ids=lambda path: path.name
)
def test_each_setting_that_is_named_exists(path):
    named = {
        name.lower().partition("__")[0] for name in re.findall(r"SIDEGATE_(\w+)", path.read_text("utf-8"))
    }
    assert named <= set(Settings.model_fields)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
