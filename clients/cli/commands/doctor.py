from council.clients.cli.output import Json, emit, say
from council.rules.text.printable import one_line
from council.schemas.errors import Exit
from council.schemas.setup import Checkup

_STYLES = {"warn": "yellow", "fail": "red"}


def command(*, fix: bool = False, json: Json = False) -> int:
    """Check the set-up, and say how to mend it. It calls no model, and exits 1 if a check fails.

    Example: council doctor --fix

    Parameters
    ----------
    fix
        Install the engine, close the key file to other users, and refresh the catalogue.
    """
    from council.clients.cli.council import with_council
    from council.clients.doctor.checks import checkup

    return show_checkup(with_council(lambda council: checkup(council.session, fix=fix)), json)


def show_checkup(checkup: Checkup, json: bool) -> int:
    if json:
        emit(checkup)
    for check in () if json else checkup.checks:
        say(f"{check.status:<6}{check.area:<10}{one_line(check.what)}", _STYLES.get(check.status))
        if check.remedy:
            say(" " * 16 + one_line(check.remedy))
    return Exit.COMPLETE if checkup.ok else Exit.FAILED
