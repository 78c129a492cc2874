"""A reminder and a scheduled prompt on each platform, past a kill, in both languages."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.gateway.schedules.scheduling import agent, calls
from tests.stories.stage import dm

WORDS = {
    "en": (
        "Asia/Shanghai",
        "Snooze 10 min",
        "Snoozed until",
        "Monday to Friday",
        "Run now",
        "Last run: answered",
    ),
    "zh": ("北京", "10 分钟后", "已推迟到", "周一至周五", "立即运行", "上次运行：已回复"),
}
TEXT = "Call *Mia* <b> @everyone"


@pytest.mark.parametrize(("name", "language"), [("telegram", "en"), ("discord", "zh")])
async def test_a_reminder_and_a_morning_report(start, model, telegram, discord, name, language):
    platform = {"telegram": telegram, "discord": discord}[name]
    zone, snooze, snoozed, weekly, run_now, answered = WORDS[language]
    gateway, chat = await start(platform, language=language), dm(platform)
    await chat.command("timezone", zone)
    await chat.shows("Asia/Shanghai")

    def reminding(request):
        soon = datetime.now(UTC) + timedelta(seconds=3)
        return "I will." if request.last.startswith("Set") else calls(at=soon.isoformat(), text=TEXT)

    model.script = reminding
    await chat.say("remind me in a moment")
    await chat.shows("I will.")
    await gateway.restart()
    reminder = await chat.offers(snooze)
    assert "Mia" in reminder.text and not reminder.pings
    await chat.press(reminder, snooze)
    await platform.until(lambda: snoozed in reminder.text)

    model.script = agent("It will rain.")
    await chat.say('schedule:{"cron": "0 7 * * 1-5", "prompt": "Report the weather"}')
    await chat.shows(weekly)
    await chat.shows("Result: Set")
    await chat.command("schedules")
    await chat.press(await chat.offers("#2"), "#2")
    await chat.press(await chat.offers(run_now), run_now)
    await chat.say("how much?", reply_to=await chat.shows("It will rain."))
    await chat.shows("echo:")
    assert "Report the weather" in model.requests[-1].text and "in a moment" not in model.requests[-1].text
    await chat.command("schedules")
    await chat.shows(answered)
