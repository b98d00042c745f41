"""A small repository whose change breaks a caller, and a bench that reads it."""

import subprocess

from council.clients.scripted.server import Answer
from tests.support.panel import stage_of, usual

GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
PRICES = """def price_of(item, currency):
    if item is None:
        return 0
%s    return item.cents
""" % ("    # The rate is applied later.\n" * 40)
FILES = {
    ".gitignore": "store.db*\ncouncil-*\n*.log\n/worker\n/client\n/home\n",
    "shop/prices.py": PRICES,
    "shop/basket.py": "from shop.prices import price_of\n\n\ndef total(items):\n"
    "    return sum(price_of(item, 'EUR') for item in items)\n",
    "long.txt": "".join(f"Row {n} of the long file, with some words.\n" for n in range(1, 3001)),
}
CALLER = "shop/basket.py:5: return sum(price_of(item, 'EUR') for item in items)"


def git(folder, *words):
    done = subprocess.run([*GIT, *words], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def shop(folder, **more):
    """The uncommitted change drops a parameter that basket.py still passes."""
    write(folder, FILES | more)
    for step in ("init -qb main", "add -A", "commit -qm first"):
        git(folder, *step.split())
    write(folder, {"shop/prices.py": PRICES.replace("item, currency", "item")})


def read_row(number, rows=1):
    return "read_file", {"path": "long.txt", "start_line": number, "end_line": number + rows - 1}


def reading(turns=2, then=usual, rows=1, **answer):
    """Reads other rows in each turn but the last, or for as long as it may."""

    def reply(request):
        if request.tools and request.turn < turns:
            return Answer("Let me look.", calls=[read_row(request.turn, rows)], **answer)
        return then(request)

    return reply


def turns_paid(world, model, stage="review"):
    calls = world.server.requests
    return [r.turn for r in calls if r.finished and (r.model, stage_of(r)) == (model, stage)]
