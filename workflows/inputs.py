"""Keeps workers of the first release from taking work that a later one has made.

They would drop every field that they do not know, and end a run that has lost its tools or its
files as complete. So an input's JSON goes in a list, which they cannot read, and leave to others.
"""


def wrapped(json: bytes) -> bytes:
    return b"[%b]" % json


def is_wrapped(data: bytes) -> bool:
    """The first release's inputs are bare."""
    return data.startswith(b"[")


def unwrapped(data: bytes) -> bytes:
    return data[1:-1] if is_wrapped(data) else data
