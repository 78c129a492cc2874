"""The persona, AGENTS.md and skills."""

from tests.core.engine.driving import calling, use
from tests.rig import USER


def add_skill(folder, name, text=None):
    (folder / name).mkdir(parents=True)
    (folder / name / "SKILL.md").write_text(text or f"---\ndescription: About {name}\n---\nSteps of {name}")


async def test_persona_and_instructions_reach_main_and_side_but_not_research_or_other_people(rig):
    (rig.workspace() / "AGENTS.md").write_text(f"Use tabs. The key is {rig.model.key}")
    await rig.start(persona="You are Marvin.")
    for text in ("hi", "/side hi", "/single-turn hi"):
        await rig.ask(text)
    await rig.ask("hi", USER)
    seen = [("Marvin" in each.system, "Use tabs" in each.system) for each in rig.model.requests]
    assert seen == [(True, True), (True, True), (False, False), (True, False)]
    assert rig.model.key not in rig.model.requests[0].system


async def test_changed_instructions_are_heard_once_and_a_retry_brings_no_stale_ones_back(rig):
    file = rig.workspace() / "AGENTS.md"
    rig.model.script = lambda _: "noted"
    await rig.start()
    await rig.ask("hi")
    file.write_text("Use tabs.")
    await rig.ask("one")
    await rig.ask("two")
    assert rig.model.requests[-1].raw.count(b"Use tabs") == 1
    file.write_text("Use two spaces.")
    await rig.ask("three")
    file.write_text("Use four spaces.")
    await rig.ask("/retry")
    sent = rig.model.requests[-1].raw
    assert b"two spaces" not in sent
    assert sent.rindex(b"four spaces") > sent.rindex(b"Use tabs")
    file.write_text("Use eight spaces.")
    await rig.ask("four")
    await rig.ask("/retry")
    assert "eight spaces" in rig.model.requests[-1].text


async def test_skills_are_listed_and_loaded_only_on_demand(rig, tmp_path):
    add_skill(rig.workspace() / "skills", "deploy")
    add_skill(rig.workspace() / "skills", "broken", "---\ndescription: Never closed")
    add_skill(tmp_path / "shared", "review")
    await rig.start(skills_dir=tmp_path / "shared")
    assert (await use(rig, calling("skill", name="Deploy"))).startswith("Steps of deploy")
    first = rig.model.requests[0]
    assert "- deploy: About deploy\n- review: About review" in first.system
    assert b"Steps of" not in first.raw
    listed = (await rig.reply("/skills")).text
    assert all(each in listed for each in ("About deploy", "About review", "Not loaded: skills/broken"))
    assert "deploy" not in (await rig.reply("/skills", USER)).text
