"""What a chat remembers of a turn, and how that is sent again."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby

from council.rules.pictures import prompt_with_pictures
from council.rules.prompts import fence
from council.schemas.chat import ChatReply
from council.schemas.messages import Image, Message, Part, Text, ToolCall, ToolResult

_NO_REPLY = "[No reply was given to this.]"


def spoken(text: str) -> Message:
    return Message(role="user", parts=[Text(text=text)])


def marked(reply: ChatReply) -> str:
    return (reply.text or "") + "\n\n[Cut off here.]" * reply.cut


def remembered(
    number: int, reading: Sequence[Message], replies: Sequence[ChatReply]
) -> list[Message]:
    """In no provider's own form, so that any model can take over. `reading` is its tool turns."""
    calls, results = count(), count()

    def kept(message: Message) -> Iterator[Part]:
        """Ids must differ throughout a chat, and some servers take only nine letters and digits."""
        for call in message.of(ToolCall):
            yield call.model_copy(update={"id": f"{number:05}c{next(calls):03}"})
        for result in message.of(ToolResult):
            yield result.model_copy(update={"call_id": f"{number:05}c{next(results):03}"})

    texts = [f"## {r.model}\n\n" * (len(replies) > 1) + marked(r) for r in replies if r.text]
    return [
        *(Message(role=message.role, parts=list(kept(message))) for message in reading),
        Message(role="assistant", parts=[Text(text="\n\n".join(texts) or _NO_REPLY)]),
    ]


def conversation(
    opening: str, said: Sequence[Message], read: Callable[[str], str]
) -> list[Message]:
    """With its pictures, and with what the person said in a row as one message."""

    def shown(part: Part) -> list[Part]:
        if not (isinstance(part, Text) and "<council-picture" in part.text):
            return [part]
        parts = prompt_with_pictures(part.text, "", read).parts
        return [Text(text=each.text) if isinstance(each, Text) else each for each in parts]

    joined, lead = [], prompt_with_pictures(opening, "", read).parts
    for role, group in groupby(said, lambda message: message.role):
        first, *others = group
        if role == "user" and (lead or others or _has_pictures(first)):
            parts = [p for each in (first, *others) for part in each.parts for p in shown(part)]
            parts = [p for p in (*lead, *parts) if not isinstance(p, Text) or p.text]
            first, lead = Message(role=role, parts=parts), []
        joined.append(first)
    return joined


def _has_pictures(message: Message) -> bool:
    return "<council-picture" in message.text


def without_tools(messages: Sequence[Message]) -> list[Message]:
    """For a model that takes none: earlier calls and their results become text."""
    return [Message(role=m.role, parts=list(map(_as_text, m.parts))) for m in messages]


def as_transcript(messages: Sequence[Message]) -> Message:
    """For an agent, whose session takes one message."""
    first, *later = without_tools(messages)
    parts = list(first.parts)
    for message in later:
        speaker = "You replied" if message.role == "assistant" else "The person went on"
        parts += [Text(text=f"\n\n# {speaker}\n\n"), *message.parts]
    return Message(role="user", parts=parts)


def _as_text(part: Part) -> Text | Image:
    if isinstance(part, ToolCall):
        return Text(text=fence(f"{part.name} {part.arguments}", "call") + "\n")
    return part if isinstance(part, Text | Image) else Text(text=part.text + "\n")
