"""Replies that the scripted server would not send by itself."""

from council.clients.scripted.server import Answer, Raw
from council.clients.scripted.wires import frames


def streamed(body):
    return Raw(200, body, {"content-type": "text/event-stream"})


def altered(sent, old=b"", new=b"", *, ends=True):
    made = frames(sent, Answer("The first half, and"))
    return streamed(b"".join([made.opening, *made.deltas, made.closing * ends]).replace(old, new))


def with_open_call(made, closing):
    """The call that ends `made` is never closed."""
    begun = b"".join(made.deltas).rpartition(b"event: content_block_stop")[0]
    return streamed(made.opening + begun + closing)
