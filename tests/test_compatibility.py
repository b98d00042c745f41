"""A program that was written against a release keeps working."""

import pytest

from tests.releases import first, second
from tests.support import surface

each_release = pytest.mark.parametrize("release", [first, second], ids=["first", "second"])


def takes_every_call(now, then):
    """Whatever could be passed still can, in its place, and nothing more is required."""
    was, is_now = ({w.rstrip("="): w.endswith("=") for w in x if w != "*"} for x in (then, now))
    by_place = [word.rstrip("=") for word in [*then, "*"][: [*then, "*"].index("*")]]
    return (
        was.keys() <= is_now.keys()
        and [word.rstrip("=") for word in now[: len(by_place)]] == by_place
        and all(optional or was.get(name) is False for name, optional in is_now.items())
    )


@pytest.mark.parametrize(
    ("now", "kept"),
    [
        ("a b= * c=", True),
        ("a= b= x= * c= d=", True),
        ("a b= *", False),
        ("a b * c=", False),
        ("a x= b= * c=", False),
        ("a * b= c=", False),
        ("a b= * c= d", False),
    ],
)
def test_the_check_itself_tells_a_break_from_an_addition(now, kept):
    assert takes_every_call(now.split(), ["a", "b=", "*", "c="]) is kept


@each_release
def test_exported_names(release):
    assert set(release.EXPORTED) <= set(surface.exported())


@each_release
def test_signatures(release):
    was = release.SIGNATURES
    assert [p for p in was if not takes_every_call(surface.signature(p), was[p].split())] == []


@each_release
def test_commands_and_flags(release):
    now, was = surface.flags(), release.FLAGS
    assert was.keys() <= now.keys()
    assert [(c, f) for c, flags in was.items() for f in flags.split() if f not in now[c]] == []


@each_release
def test_mcp_tools(release):
    now, was = surface.mcp_tools(), release.MCP_TOOLS
    assert [t for t in was if not takes_every_call(["*", *now[t]], ["*", *was[t].split()])] == []


@each_release
def test_routes(release):
    assert set(release.ROUTES) <= set(surface.routes())


@each_release
def test_the_action(release):
    for part, names in release.ACTION.items():
        assert set(names.split()) <= set(surface.action()[part])
