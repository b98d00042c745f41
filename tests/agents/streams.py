"""Replies that the scripted server would not send by itself."""

from council.clients.scripted.server import Answer, Raw
from council.clients.scripted.wires import frames

GOES_ON = b'"status": "completed", "end_turn": false'


def streamed(body):
    return Raw(200, body, {"content-type": "text/event-stream"})


def altered(sent, old=b"", new=b"", *, ends=True):
    made = frames(sent, Answer("The first half, and"))
    return streamed(b"".join([made.opening, *made.deltas, made.closing * ends]).replace(old, new))


def messages(sent, *texts):
    """Each is a message of its own. One in brackets is marked as a remark."""
    made = [frames(sent, Answer(text or "BLANK")) for text in texts]
    body = made[0].opening
    for number, (text, message) in enumerate(zip(texts, made, strict=True)):
        said = b"".join(message.deltas).replace(b"msg_", b"msg_%d" % number).replace(b"BLANK", b"")
        body += said.replace(b"final_answer", b"commentary") if text.startswith("(") else said
    return streamed(body + made[0].closing)


def with_open_call(made, closing):
    """The call that ends `made` is never closed."""
    begun = b"".join(made.deltas).rpartition(b"event: content_block_stop")[0]
    return streamed(made.opening + begun + closing)
