"""A program that was written against a release keeps working."""

import pytest

from tests.releases import first
from tests.support import surface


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


def test_exported_names():
    assert set(first.EXPORTED) <= set(surface.exported())


@pytest.mark.parametrize("path", first.SIGNATURES)
def test_signatures(path):
    assert takes_every_call(surface.signature(path), first.SIGNATURES[path].split())


def test_commands_and_flags():
    now = surface.flags()
    assert first.FLAGS.keys() <= now.keys()
    gone = [(c, f) for c, flags in first.FLAGS.items() for f in flags.split() if f not in now[c]]
    assert gone == []


@pytest.mark.parametrize("tool", first.MCP_TOOLS)
def test_mcp_tools(tool):
    now, then = surface.mcp_tools()[tool], first.MCP_TOOLS[tool].split()
    assert takes_every_call(["*", *now], ["*", *then])


def test_routes():
    assert set(first.ROUTES) <= set(surface.routes())


@pytest.mark.parametrize("part", first.ACTION)
def test_the_action(part):
    assert set(first.ACTION[part].split()) <= set(surface.action()[part])
