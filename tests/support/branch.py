"""A branch under review, and a bench that finds each line which says BUG, and offers to mend it."""

import re

from council.rules.places.diffs import numbered_lines
from tests.support.panel import claims, due, fenced, finding, labels, stage_of, usual
from tests.support.repository import FILES, git, write
from tests.support.world import BENCH


def module(name, lines=40, **changed):
    """`line7="x"` replaces its seventh line."""
    rows = {f"line{n}": f"{name}_{n} = compute({n}, scale={n * 7})" for n in range(1, lines + 1)}
    return "".join(f"{row}\n" for row in (rows | changed).values() if row is not None)


def material_of(request):
    found = re.findall(r'material name="([^"]+)">\n(.*?)\n</council-', request.prompt, re.DOTALL)
    return {name: text for name, text in found if not name.startswith("(context)")}


def _review(request):
    found = [
        finding(
            f"{line.content.split()[0]} is wrong.",
            location=f"{line.file}:{line.number}",
            quote=line.content,
            fix=line.content.replace("BUG", "mended"),
        )
        for name, text in material_of(request).items()
        for line in numbered_lines(name, text)
        if "BUG" in line.content and (line.side == "+" or not line.hunk)
    ]
    return fenced({"overall": "Read.", "findings": found})


def _ballot(request):
    votes = [{"id": name, "verdict": "agree", "fix": "sound"} for name in due(request)]
    return fenced({"ranking": sorted(labels(request)), "adjudications": votes})


def checks(request, word=None):
    cases = re.findall(r'finding name="(\w+)">(.*?)</council-', request.prompt, re.DOTALL)
    said = [
        {
            "id": name,
            "verdict": word or ("open" if "(now at" in case else "fixed"),
            "reason": "Seen.",
        }
        for name, case in cases
    ]
    return fenced({"checks": said})


def _ruling(request):
    job = request.prompt.rpartition("# Your job: ")[2]
    blocks = {block.split()[0]: block for block in re.split(r"\n(?=\S)", job) if block.strip()}
    settled = re.compile("FIXED|DISMISSED")
    urgent = [name for name in claims(request) if not settled.search(blocks[name])]
    firsts = {said: name for name, said in reversed(claims(request).items())}
    same = [{"id": name, "duplicateOf": firsts[said]} for name, said in claims(request).items()]
    verdict = "Fix these first" if urgent else "Ship it"
    return fenced({"synthesis": "So.", "mustFix": urgent, "duplicates": same, "verdict": verdict})


def bug_hunters(request):
    stages = {"review": _review, "judge": _ballot, "recheck": checks, "chair": _ruling}
    return stages.get(stage_of(request), usual)(request)


class Branch:
    """`topic`, which leaves `main` in the world's own folder."""

    def __init__(self, world, files=()):
        self.world = world
        world.panel.usual = bug_hunters
        git(world.path, "init", "-qb", "main")
        self.commit({".gitignore": FILES[".gitignore"] + "*.json\n", **dict(files)})
        self.git("switch", "-qc", "topic")

    def git(self, *words):
        return git(self.world.path, *words)

    def commit(self, files=(), message="step"):
        write(self.world.path, dict(files))
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def on_main(self, files):
        self.git("switch", "-q", "main")
        self.commit(files, "Someone else's work")
        self.git("switch", "-q", "topic")

    def review(self, *flags, bench=BENCH):
        """The result also has the `calls` that it made."""
        before = len(self.world.calls())
        result = self.world.cli("run", "--diff", "main", *bench, "--json", *flags)
        result.calls = self.world.calls()[before:]
        return result

    def round(self, *flags, **bench):
        return self.review("--since", "last", *flags, **bench)


def findings(result):
    """By the first word of their claims, each point's leading finding."""
    found = result.file("verdict.json")["findings"]
    return {f["claim"].split()[0]: f for f in found if not f["duplicateOf"]}


def progress(result):
    return {name: finding["progress"] for name, finding in findings(result).items()}


def decide(world, result, name, word="denied"):
    """On a point, with its duplicates."""
    found = result.file("verdict.json")["findings"]
    ids = [finding["id"] for finding in found if finding["claim"].startswith(f"{name} ")]
    return world.triage(result.json["runId"], **dict.fromkeys(ids, word))


def raises(world, *found):
    world.panel.once("ada", "review", fenced({"overall": "Read.", "findings": found}))
