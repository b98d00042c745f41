"""`council demo repo`, whose script has to stay true to the trees beside it."""

import json

from tests.support.repository import shop, write


def test_it_finds_a_caller_and_refutes_by_a_line_and_reads_nothing_of_the_users(world):
    shop(world.path)
    settings = f"[core]\nattributesFile = {world.path}/marks\nexcludesFile = {world.path}/hidden\n"
    settings += "[commit]\ngpgSign = true\n"
    write(world.path, {"user/.gitconfig": settings, "marks": "* filter=x\n", "hidden": "*\n"})
    world.set(HOME=world.path / "user", GIT_DIR=world.path / ".git")
    result = world.cli("demo", "repo", "--json")
    assert (result.code, result.json["scripted"], world.calls()) == (0, True, [])
    found = {finding["severity"]: finding for finding in result.file("tally.json")["findings"]}
    caller, false = found["blocker"], found["major"]
    assert (caller["checkedEvidence"], caller["grounding"]["outside"]) == ("supports", True)
    assert (false["checkedEvidence"], false["tier"]) == ("refutes", "Disputed")
    for said in (caller, *caller["adjudications"], *false["adjudications"]):
        for cited in said["citations"]:
            assert cited["cited"].startswith("{file}:{line}".format(**cited["place"]))
            assert "problem" not in cited
    assert "\n         if self.cents <= 0" not in result.file("briefing-stage1.md")  # in no hunk
    assert "basket" not in json.dumps(result.file("snapshot.json"))


def test_a_killed_one_resumes(world):
    process = world.spawn("demo", "repo", "--plain")
    next(line for line in process.stderr if "atlas: search" in line)
    process.kill()
    world.finish(process)
    result = world.cli("resume", "last", "--json")
    assert (result.code, result.lost) == (0, [])
    reads = [leg.get("reads") for leg in result.json["legs"]]
    assert ["search issue_refund|Declined", "read jobs/cancel_unshipped.py"] in reads
