"""An apply that cannot write all of its fixes writes none."""

import errno
import os

import pytest

from tests.support.branch import Branch, findings, module, raises
from tests.support.panel import finding

A, B = module("a", line10="a_10 = BUG"), module("b", line5="b_5 = BUG")


def ids(result):
    return [found["id"] for found in findings(result).values()]


def test_files_that_were_replaced_are_put_back_when_another_cannot_be(world, monkeypatch):
    branch = Branch(world)
    branch.commit({"a.py": A, "b.py": B})
    result, replace, tried = branch.review(), os.replace, []

    def second_is_busy(draft, path):
        tried.append(path)
        if len(tried) == 2:
            raise OSError(errno.EBUSY, "Busy", draft, None, str(path))
        replace(draft, path)

    monkeypatch.setattr(os, "replace", second_is_busy)
    refused = world.cli("apply", "last", *ids(result), "--json")
    assert refused.json["error"]["code"] == "CANNOT_WRITE"
    assert refused.json["error"]["message"].endswith(f"Cannot write {tried[1]}: Busy.")
    assert not branch.git("status", "-s")
    assert not any(found["applied"] for found in findings(result).values())


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_disk_that_fills_up_midway_leaves_each_file_whole(world, monkeypatch, failing):
    branch = Branch(world)
    branch.commit({"a.py": A, "b.py": B})
    result, real, tried = branch.review(), getattr(os, failing), []

    def only_once(*given):
        tried.append(given)
        if tried[1:]:
            raise OSError(errno.ENOSPC, "Full")
        real(*given)

    with monkeypatch.context() as patch:
        patch.setattr(os, failing, only_once)
        said = world.cli("apply", "last", *ids(result), "--json").json["error"]["message"]
    is_changed = failing == "replace"  # which then cannot put the first file back either
    assert (world.path / "a.py").read_text() == A
    assert (world.path / "b.py").read_text() == (B.replace("BUG", "mended") if is_changed else B)
    assert said.startswith(f"Only {world.path / 'b.py'} " if is_changed else "Nothing was written")


def test_a_missing_file_an_unknown_id_or_a_foreign_character_refuses_them_all(world):
    branch = Branch(world)
    branch.commit({"a.py": A, "b.py": B, "c.py": "c = 'é'\n".encode("cp1252")})
    raises(world, finding("Arrow.", quote="c = 'é'", fix="c = '→'"))
    found = findings(branch.review("--encoding", "cp1252"))
    (world.path / "b.py").unlink()
    others = {
        found["b_5"]["id"]: "There is no file",
        found["Arrow."]["id"]: "cp1252 lacks",
        "Z9": "no finding 'Z9'",
    }
    for other, why in others.items():
        refused = world.cli("apply", "last", found["a_10"]["id"], other)
        assert (refused.code, why in refused.err, branch.git("status", "-s")) == (1, True, "D b.py")
