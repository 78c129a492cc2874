"""`/skills`. Reading the folders is too slow for a transaction, so an errand does it."""

import asyncio
from pathlib import Path

from adapters.markdown import escape
from core.files.skills import discover
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway.errands import Finish
from gateway.features import talk
from gateway.services import Services
from gateway.visit import ACT, Visit


def command(visit: Visit, _: str) -> None:
    talk.here(visit)
    visit.later("skills")


async def show(app: Services, errand: Errand) -> Finish:
    act = ACT.validate_json(errand.detail)

    def folder(tx: Tx) -> Path | None:
        visit = Visit.of(app, tx, act)
        return app.policy.rights(tx, talk.here(visit), visit.actor).workspace if visit else None

    if not (workspace := await app.store.run(folder)):
        return lambda tx: None
    catalogue = await asyncio.to_thread(discover, workspace, app.settings.skills_dir)

    def finish(tx: Tx) -> None:
        if visit := Visit.of(app, tx, act):
            found = [f"- **{escape(each.name)}**: {escape(each.description)}" for each in catalogue.skills]
            problems = [visit.text("skills.problem", problem=problem) for problem in catalogue.problems]
            visit.post("\n\n".join(["\n".join(found) or visit.text("skills.none"), *problems]), personal=True)

    return finish
