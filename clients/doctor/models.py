"""Keys, credit, the catalogue, aliases and benches. No model is called."""

import asyncio
from datetime import UTC, datetime

from council.clients.doctor.findings import failed
from council.clients.hosting.deployments import deployment_of
from council.clients.models import naming
from council.clients.models.keys import key_rows
from council.clients.session import Session
from council.rules.text.printable import plural
from council.schemas.errors import CouncilError, Problem
from council.schemas.providers import Shelf
from council.schemas.setup import Area, Check, KeyRow


async def check(session: Session, *, fix: bool) -> list[Check]:
    rows = [row for row in key_rows(session.settings) if row.source]
    keys = await asyncio.gather(*(_key(session, row) for row in rows))
    return [each for found in keys for each in found] + await check_names(session, refresh=fix)


async def check_names(session: Session, *, refresh: bool) -> list[Check]:
    """The catalogue, and whether every name in the config is still in it."""
    checks = [_shelf(shelf) for shelf in await session.gateway.shelves(refresh=refresh)]
    return checks + await _aliases(session) + await _benches(session)


async def _key(session: Session, row: KeyRow) -> list[Check]:
    where = f"{row.variable}, from the {'key file' if row.source == 'file' else 'environment'}"
    try:
        credit = await session.gateway.check_key(row.provider)
    except CouncilError as error:
        return [failed("keys", error, where, "warn" if error.code == "PROVIDER_FAILED" else "fail")]
    checks = [Check(area="keys", status="ok", what=f"{row.provider} accepts {where}.")]
    if credit and credit.exhausted:
        remedy = f"Add credit at {row.provider}, or raise the key's limit."
        what = f"{row.provider} has {credit.left} left, so only free models can answer."
        return [*checks, Check(area="credit", status="warn", what=what, remedy=remedy)]
    left = f"has {credit.left} left" if credit else "does not tell what is left"
    return [*checks, Check(area="credit", status="ok", what=f"{row.provider} {left}.")]


def _shelf(shelf: Shelf) -> Check:
    if shelf.problem or not shelf.fetched_at:
        assert shelf.problem, "a list was fetched, or there is a reason"
        return failed("catalogue", shelf.problem, status="warn")
    hours = (datetime.now(UTC) - shelf.fetched_at).total_seconds() // 3600
    age = f", as of {plural(int(hours), 'hour')} ago" if hours > 0 else ""
    what = f"{shelf.provider} lists {plural(len(shelf.models), 'model')}{age}."
    if shelf.models:
        return Check(area="catalogue", status="ok", what=what)
    remedy = "Load a model on it." if shelf.local else "Name some: provider add --deployment NAME"
    return Check(area="catalogue", status="warn", what=what, remedy=remedy)


async def _aliases(session: Session) -> list[Check]:
    rows, checks = await naming.alias_rows(session, built_in=False), []
    for row in rows:
        if row.problem:
            checks.append(_broken(session, "aliases", row.problem, f"Alias {row.name}"))
        elif row.route and (why := session.gateway.unchecked(row.route)):
            what, remedy = f"Alias {row.name} was not checked: {why}", "Try again when it answers."
            checks.append(Check(area="aliases", status="warn", what=what, remedy=remedy))
        elif row.shadows:
            what = f"Your alias {row.name} ({row.target}) shadows a built-in one."
            remedy = f"If that is not meant: council aliases remove {row.name}"
            checks.append(Check(area="aliases", status="warn", what=what, remedy=remedy))
    fine = f"Each of your {len(rows)} leads to a model." if rows else "You have none of your own."
    return checks or [Check(area="aliases", status="ok", what=fine)]


async def _benches(session: Session) -> list[Check]:
    config, checks = session.settings.config(), []
    default = config.council or "auto"
    for name in dict.fromkeys([default, *config.presets]):
        subject = f"The default bench ({name})" if name == default else f"Preset {name}"
        if not deployment_of(session).HAS_KEYS and name not in config.presets:
            what = f"{subject} cannot be picked here, since the workers have the keys."
            remedy = "Save one: council setup --models A,B,C --chair D"
            checks.append(Check(area="bench", status="warn", what=what, remedy=remedy))
            continue
        try:
            shown = await naming.show_preset(session, name)
        except CouncilError as error:
            checks.append(failed("bench", error, subject))
            continue
        chair = f"; chair {shown.chair}" if shown.chair else ""
        fine = Check(area="bench", status="ok", what=f"{subject}: {', '.join(shown.models)}{chair}")
        checks += [_broken(session, "bench", each, subject) for each in shown.problems] or [fine]
    if config.chair and isinstance(
        lead := await naming.lead_of(session, config.chair, config.targets), Problem
    ):
        checks.append(_broken(session, "bench", lead, "The default chair"))
    return checks


def _broken(session: Session, area: Area, problem: Problem, subject: str) -> Check:
    """In a fleet the keys are the workers', so a name that has none here may yet be good."""
    elsewhere = problem.code == "MISSING_KEY" and not deployment_of(session).HAS_KEYS
    unsure = elsewhere or problem.code == "PROVIDER_FAILED"
    return failed(area, problem, subject, "warn" if unsure else "fail")
