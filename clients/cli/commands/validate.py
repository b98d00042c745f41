from council.clients.cli.flags import Path, paths
from council.clients.cli.output import Json, emit, say
from council.inputs.material import read_text
from council.rules.review.validation import validate_findings
from council.rules.text.printable import plural

_INVALID = 2


def command(file: Path, /, *, json: Json = False) -> int:
    """Check a review's findings block strictly. Exits 0 if valid, 2 if not, 1 if unreadable.

    Example: council validate review.md
    """
    result = validate_findings(read_text(paths(file)[0]))
    if json:
        emit(result)
    else:
        say(f"Valid: {plural(len(result.findings), 'finding')}." if result.ok else "Invalid:")
        for error in result.errors:
            say(f"  {error.code}: {error.detail}")
    return 0 if result.ok else _INVALID
