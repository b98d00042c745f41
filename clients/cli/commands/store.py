import os
from typing import Annotated

from cyclopts import App, Parameter

from council.clients.cli.output import Json, emit, note, say
from council.rules.text.printable import one_line, plural, some
from council.schemas.errors import CouncilError, Exit
from council.schemas.store import StoreConverted

command = App(name="store", help="Encrypt the store, change its key, or check it.")

_SHOWN = 50


@command.command
def keygen(file: Annotated[str | None, Parameter(metavar="FILE")] = None, /) -> None:
    """Make a key for COUNCIL_STORE_KEY. Without it, an encrypted store can never be read.

    Example: council store keygen ~/council.key

    Parameters
    ----------
    file
        A new file to hold it, which only you can read. Without one, it is printed.
    """
    from council.worker.config.store_key import new_key

    if file is None:
        return say(new_key())
    from pathlib import Path

    from council.store.atomic import replacing
    from council.worker.config.user_files import explaining_write

    if os.path.lexists(file):
        message = f"{one_line(file)} exists, and may be a store's only key."
        raise CouncilError("BAD_ARGS", message, "Name a new file.")
    explained = explaining_write(one_line(file), "Name another file.")
    with explained, replacing(Path(file), mode=0o600) as draft:
        draft.write_text(f"{new_key()}\n")
    return say(f"Wrote a new key to {one_line(file)}. Keep a copy: nothing can recover it.")


@command.command
def encrypt(*, json: Json = False) -> None:
    """Encrypt the store with the key in COUNCIL_STORE_KEY. Stop the workers first.

    Example: COUNCIL_STORE_KEY_FILE=~/council.key council store encrypt
    """
    from council.clients.cli.council import with_council

    done = with_council(lambda council: council.encrypt_store())
    _show(done, "The store is encrypted." if done.changed else "It was encrypted already.", json)


@command.command
def rotate(file: Annotated[str, Parameter(metavar="FILE")], /, *, json: Json = False) -> None:
    """Encrypt the store anew under another key. Stop the workers first.

    Example: council store rotate ~/council-new.key

    Parameters
    ----------
    file
        Holds the new key. The present one is in COUNCIL_STORE_KEY, as always.
    """
    from council.clients.cli.council import with_council

    done = with_council(lambda council: council.rotate_store_key(file))
    _show(done, "The store has the new key." if done.changed else "It had that key already.", json)


@command.command
def verify(*, json: Json = False) -> int:
    """Check every text and event, encrypted or not. It exits 1 if any is damaged.

    Example: council store verify --json
    """
    from council.clients.cli.council import with_council

    found = with_council(lambda council: council.verify_store())
    if json:
        emit(found)
        return Exit.COMPLETE if found.ok else Exit.FAILED
    for damage in found.damage[:_SHOWN]:
        say(f"{damage.what} Runs: {some(damage.runs) or 'none'}")
    read = f"{plural(found.events, 'event')} and {plural(found.texts, 'text')}"
    faults = plural(len(found.damage), "fault") if found.damage else "no fault"
    say(f"Checked {read}, {'' if found.encrypted else 'not '}encrypted: {faults}.")
    if found.damage:
        note("Restore the store from a backup. The runs that are not named are whole.")
    if len(found.damage) > _SHOWN:
        note("--json names them all.")
    for line in found.notes:
        note(line, style="yellow")
    return Exit.COMPLETE if found.ok else Exit.FAILED


def _show(done: StoreConverted, said: str, json: bool) -> None:
    if json:
        return emit(done)
    say(said)
    for line in done.notes:
        note(line)
    return None
