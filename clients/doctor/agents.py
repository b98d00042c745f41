"""The agent CLIs on this machine. None is run."""

from collections.abc import Iterator

from council.activities.providers.agents.installed import KINDS
from council.clients.doctor.findings import failed
from council.clients.session import Session
from council.schemas.errors import CouncilError
from council.schemas.setup import Check


def check(session: Session) -> Iterator[Check]:
    installed = session.gateway.agents
    for name, kind in KINDS.items():
        try:
            path = installed.program(name)
        except CouncilError as error:
            if session.settings.env.get(kind.variable("BIN"), "").strip() not in ("", "off"):
                yield failed("agents", error, status="warn")
            continue
        use = f"It sits only where you name it, as {name}/{kind.EXAMPLE}."
        if name in installed.added:
            use = "The provider that you added has its name, so it cannot be seated."
        yield Check(area="agents", status="ok", what=f"{name} is at {path}. {use}")
