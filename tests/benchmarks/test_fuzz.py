import pytest

from benchmarks.fuzz.__main__ import TARGETS, fuzz
from benchmarks.fuzz.target import Target


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_is_accepted(name):
    assert fuzz(name, seconds=0, seed=1) == {}


def test_only_a_declared_error_is_no_fault(monkeypatch):
    def read(text):
        return {"seed": True}[text]

    for refusals, count in ((KeyError,), 0), ((), 1):
        monkeypatch.setitem(TARGETS, "t", Target(read, ["seed"], [], refusals, lambda *_: "other"))
        assert list(fuzz("t", seconds=0, seed=1).values()) == ["other"] * count
