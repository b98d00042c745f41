"""The whole checkup, the user's own files, and the services that hold runs."""

import asyncio
import os
import stat
from collections.abc import Iterator

from council.clients.doctor import agents, models
from council.clients.doctor.findings import failed
from council.clients.hosting.deployments import deployment_of
from council.clients.session import Session
from council.rules.entry_points import is_built_in, protocol_entry_points
from council.rules.protocols import load
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.setup import Check, Checkup
from council.worker.config.provider_names import is_provider
from council.worker.config.reading import read_config
from council.worker.config.settings import Settings


async def checkup(session: Session, *, fix: bool = False) -> Checkup:
    """`fix` mends only what can lose nothing. It never edits the config or a key."""
    checks = [*_config(session.settings), *_key_file(session.settings, fix)]
    readable = all(check.status != "fail" for check in checks)
    checks += agents.check(session) if readable else []
    parts = [models.check(session, fix=fix)] if readable else []
    for found in await asyncio.gather(*parts, _services(session, fix=fix)):
        checks += found
    checks += await asyncio.to_thread(lambda: list(_plugins()))
    if not readable:
        what = "Keys, credit, the catalogue and aliases were not checked."
        checks.append(Check(area="keys", status="warn", what=what, remedy="Mend the file first."))
    return summed_up(checks)


def summed_up(checks: list[Check]) -> Checkup:
    return Checkup(ok=all(check.status != "fail" for check in checks), checks=checks)


def _config(settings: Settings) -> Iterator[Check]:
    path = settings.config_path
    try:
        config = read_config(path)
    except CouncilError as error:
        yield failed("config", error)
        return
    what = f"{path} is valid." if path.exists() else f"There is no {path}, and none is needed."
    yield Check(area="config", status="ok", what=what)
    named = [(name, name, "limits") for name in config.limits]
    named += [(model.partition("/")[0], model, "a price") for model in config.prices]
    remedy = "See `council provider list`."
    for provider, name, what in named:
        if not is_provider(provider, config, settings.env):
            what = f"{path} has {what} for '{one_line(name, 80)}', which names no provider."
            yield Check(area="config", status="warn", what=what, remedy=remedy)


def _plugins() -> Iterator[Check]:
    for name, entry in protocol_entry_points().items():
        if not is_built_in(entry):
            try:
                load(name)
            except CouncilError as error:
                yield failed("protocols", error)
            else:
                yield Check(area="protocols", status="ok", what=f"{name} loads from {entry.value}.")


def _key_file(settings: Settings, fix: bool) -> Iterator[Check]:
    path = settings.keys_path
    if settings.keys_fault:
        yield failed("keys", settings.keys_fault)
    try:
        is_shared = path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    except OSError:
        return
    if os.name != "posix" or path.is_dir() or not is_shared:
        return
    what, remedy = f"{path} is open to other users.", "`council doctor --fix` closes it."
    if fix:
        try:
            path.chmod(0o600)
        except OSError as error:
            remedy = f"Have its owner set its mode to 600: {error.strerror}."
        else:
            yield Check(area="keys", status="fixed", what=f"{path} is now for you alone.")
            return
    yield Check(area="keys", status="warn", what=what, remedy=remedy)


async def _services(session: Session, *, fix: bool) -> list[Check]:
    """The store, the engine or Temporal service, and its workers."""
    store = await asyncio.to_thread(_store, session)
    try:
        checks = deployment_of(session).checks(fix=fix, has_store=store.status == "ok")
        return [store, *await checks]
    except CouncilError as error:
        return [store, failed("engine", error)]


def _store(session: Session) -> Check:
    try:
        with session.store.transaction("doctor"):
            what = f"The store {session.store.id} is open, and up to date."
            what += " It is encrypted." * bool(session.store.cipher.generation)
            return Check(area="store", status="ok", what=what)
    except CouncilError as error:
        return failed("store", error)
