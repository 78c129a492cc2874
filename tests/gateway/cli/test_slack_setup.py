import tomllib

import yaml

from gateway.settings.sections.platforms import PLATFORMS
from tests.fakes.slack import FakeSlack


async def test_setup_prints_the_manifest_and_takes_both_tokens_as_people_paste_them(sidegate, home, model):
    others = [""] * (len(PLATFORMS) - 1)
    async with FakeSlack() as slack:
        home.export(slack_api_url=f"{slack.url}/api/", sandbox="false")
        mistakes = [slack.app_token, slack.token, "xapp-mistaken", "n"]
        tokens = [f' "Bearer {slack.token}" ', slack.app_token]
        ran = await sidegate(
            "setup", typed=["another", model.url, model.key, "1", *others, *mistakes, *tokens]
        )
    saved = tomllib.loads(home.config.read_text())
    assert (saved["slack_bot_token"], saved["slack_app_token"]) == (slack.token, slack.app_token)
    manifest = ran.out.partition("as YAML:\n")[2].partition("  2. ")[0]
    assert yaml.safe_load(manifest)["settings"]["socket_mode_enabled"]
    assert "starts with xoxb-" in ran.out and "rejected slack_app_token" in ran.out
    assert slack.token not in ran.out and "mistaken" not in ran.out
