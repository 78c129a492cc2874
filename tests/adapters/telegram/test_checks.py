import pytest

from adapters.telegram.checks import check
from tests.fakes.telegram import TOKEN


async def test_a_healthy_bot_is_named_and_its_updates_are_left(telegram):
    findings = await check(TOKEN, api_url=telegram.url)
    assert [finding.status for finding in findings] == ["ok"] * 4
    assert findings[0].detail == f"@sidegate_bot, at {telegram.url}"
    assert [call.method for call in telegram.calls] == ["getMe", "getWebhookInfo"]


async def test_privacy_mode_no_topics_and_a_leftover_webhook_each_get_a_fix(telegram):
    telegram.privacy, telegram.private_topics, telegram.webhook = True, False, "https://old.example/hidden"
    _, privacy, topics, webhook = await check(TOKEN, api_url=telegram.url)
    assert privacy.status == topics.status == webhook.status == "warning"
    assert "/setprivacy" in privacy.fix
    assert "Threaded Mode" in topics.fix and "Disallow users to create new threads" in topics.fix
    assert webhook.detail.endswith("https://old.example")


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_topic_for_each_message_is_warned_of_by_the_check_and_at_the_start(
    telegram, host, caplog, allowed
):
    telegram.users_create_topics, cure = allowed, "Disallow users to create new threads"
    topics = (await check(TOKEN, api_url=telegram.url))[2]
    async with host.running(telegram.adapter()):
        for text in ("one", "two"):
            await telegram.say(101, telegram.dm(101), text)
        assert ((await host.next()).place != (await host.next()).place) == allowed
    assert (topics.status == "warning", cure in topics.fix, cure in caplog.text) == (allowed,) * 3


async def test_an_expected_webhook_is_fine_until_posts_fail(telegram):
    async def finding():
        return (await check(TOKEN, api_url=telegram.url, expect_webhook=True))[-1]

    assert (await finding()).status == "ok"
    telegram.webhook = "https://bot.example/"
    assert (await finding()).status == "ok"
    await telegram.say(101, telegram.dm(101), "hello")
    telegram.webhook_error = "Connection refused"
    failing = await finding()
    assert failing.status == "warning"
    assert failing.detail.endswith("Connection refused")


@pytest.mark.parametrize(
    ("token", "path", "fix"), [("1:wrong", "", "@BotFather"), (TOKEN, "/wrong/path", "TELEGRAM_API_URL")]
)
async def test_a_failure_names_the_address_and_the_fix(telegram, token, path, fix):
    (finding,) = await check(token, api_url=telegram.url + path)
    assert finding.status == "failed"
    assert telegram.url in finding.detail
    assert fix in finding.fix
    assert token not in repr(finding)


async def test_an_unreachable_server(closed_port):
    (finding,) = await check(TOKEN, api_url=f"http://127.0.0.1:{closed_port}")
    assert finding.detail == f"Can't reach Telegram at http://127.0.0.1:{closed_port}: connection refused"


async def test_a_malformed_token_or_proxy(telegram):
    (token,) = await check("not a token", api_url=telegram.url)
    (proxy,) = await check(TOKEN, api_url="http://api.invalid", proxy="socks5://127.0.0.1")
    assert (token.status, proxy.status) == ("failed", "failed")
    assert "@BotFather" in token.fix
    assert "SIDEGATE_PROXY" in proxy.fix
