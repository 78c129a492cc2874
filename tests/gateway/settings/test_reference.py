import re

import pytest

from gateway.settings import Settings, load
from tests.gateway.settings import reference

TEXT = reference.PAGE.read_text(encoding="utf-8")


def test_the_tables_are_those_of_the_schema():
    assert reference.page() == TEXT, reference.__doc__


def test_the_example_loads(home):
    (home.root / "projects" / "site").mkdir(parents=True)
    home.write(home.config, re.search("```toml\n(.*?)```", TEXT, re.DOTALL)[1])
    settings = load()
    assert list(settings.named_models()) == ["deepseek-flash", "local"]
    assert (list(settings.workspaces), list(settings.mcp_servers)) == (["site"], ["tracker"])


@pytest.mark.parametrize("page", ["docs/settings.md", "docs/operating.md", "Dockerfile"])
def test_every_variable_that_is_named_exists(page):
    text = (reference.PAGE.parents[1] / page).read_text(encoding="utf-8")
    named = {name.lower().partition("__")[0] for name in re.findall(r"SIDEGATE_(\w+)", text)}
    assert named
    assert named <= Settings.model_fields.keys()
