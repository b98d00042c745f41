"""One place for a finding, from a model's reply to every surface."""

import json

from tests.support.material import commit, git, write
from tests.support.panel import fenced, finding
from tests.workflows.test_ruling import TWO

BEFORE = "def read():\n    cur.execute(sql)\n    audit()\n\ndef write():\n    pass\n"
AFTER = "def read():\n    cur.execute(sql)\n\ndef write():\n    cur.execute(sql)\n"


def test_every_surface_shows_the_meant_line_and_its_side(world):
    git("init")
    commit({"db.py": BEFORE, "worker/db.py": BEFORE})
    write({"db.py": AFTER, "worker/db.py": AFTER})
    (world.path / "saved.diff").write_text(git("-c", "color.ui=always", "diff"))
    found = [
        finding("Injection.", quote="cur.execute(sql)", location="line 5 of `worker/db.py`"),
        finding("No audit.", quote="audit()", location="db.py"),
    ]
    world.panel.always("*", "review", fenced({"overall": "Fine.", "findings": []}))
    world.panel.once("ada", "review", fenced({"overall": "Risky.", "findings": found}))
    shown = world.cli("run", "saved.diff", *TWO, "--out-dir", "out").out
    for text in (shown, world.calls("bob", "judge")[0].prompt):
        assert "worker/db.py:5" in text and "db.py:3, removed" in text
    for name in ("report.md", "report.html"):
        text = (world.path / "out" / name).read_text()
        assert "worker/db.py, line 5" in text and "db.py, removed line 3" in text

    [log] = json.loads(world.cli("report", "out/verdict.json", "--sarif").out)["runs"]
    [place] = [result["locations"][0]["physicalLocation"] for result in log["results"]]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("worker/db.py", 5)
    assert "db.py:3, removed" in json.dumps(log["invocations"])
