"""How a picture stands in a prompt's opening, and what it weighs.

An opening names each by a tag that no fenced text can forge. So its hash covers its pictures, and
whatever is given the opening, such as a retry or a follow-up, is given them too.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from math import ceil

from council.rules.text.printable import one_line, plural
from council.schemas.losses import Loss
from council.schemas.messages import Image, Message, Part, Text
from council.schemas.requests import Picture

_TAG = re.compile(
    r'^<council-picture name="(?P<name>[^"\n]*)" type="(?P<media_type>image/\w+)" '
    r'size="(?P<width>\d+)x(?P<height>\d+)" id="(?P<hash>[0-9a-f]{64})">$',
    re.MULTILINE,
)
_PATCH_PIXELS = 28  # Claude's, which counts more tokens than GPT for the same picture
_LEAST_TOKENS = 1120  # Gemini counts about as many for any picture


def tag_of(picture: Picture) -> str:
    name = re.sub('["<>]', "'", one_line(picture.name))
    facts = f'type="{picture.media_type}" size="{picture.width}x{picture.height}"'
    return f'<council-picture name="{name}" {facts} id="{picture.hash}">'


def pictures_in(opening: str) -> list[Picture]:
    """Each once."""
    return [picture for _, picture in _firsts(opening)]


def _firsts(opening: str) -> Iterator[tuple[int, Picture]]:
    seen = set()
    for tag in _TAG.finditer(opening) if "<council-picture" in opening else ():
        if tag["hash"] not in seen:
            seen.add(tag["hash"])
            yield tag.end(), Picture.model_validate(tag.groupdict())


def weight_of(pictures: Iterable[Picture]) -> int:
    """In bytes of text that make as many tokens."""
    patches = (ceil(p.width / _PATCH_PIXELS) * ceil(p.height / _PATCH_PIXELS) for p in pictures)
    return sum(4 * max(count, _LEAST_TOKENS) for count in patches)


def opening_size(opening: str) -> int:
    return len(opening.encode()) + weight_of(pictures_in(opening))


def prompt_with_pictures(opening: str, rest: str, read: Callable[[str], str]) -> Message:
    """Each follows its tag. `read` gives a stored text."""
    parts: list[Part] = []
    start = 0
    for end, picture in _firsts(opening):
        data, weight = read(picture.hash), weight_of([picture])
        parts.append(Text(text=opening[start:end]))
        parts.append(Image(media_type=picture.media_type, data=data, weight=weight))
        start = end
    return Message(role="user", parts=[*parts, *Message.prompt(opening[start:], rest).parts])


def pictures_sent(count: int) -> Loss:
    return Loss(
        kind="info",
        channel="pictures-unscanned",
        what=f"The material has {plural(count, 'picture')}",
        why="pictures are not scanned for secrets",
        effect="Whatever they show goes to the providers, and into the store.",
    )
