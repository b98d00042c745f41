"""Keeping judges and the chair blind to who wrote what."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import TypeVar

from council.rules.words import UNSPACED, whole
from council.schemas.requests import Material

T = TypeVar("T")

_FAMILY = (
    "anthropic|chatgpt|claude|codestral|deepseek|gemini|gemma|glm|gpt|grok|kimi|llama|mistral|"
    "mixtral|moonshot|openai|qwen|smollm|xai"
)
_SIZE = "opus|sonnet|haiku|pro|flash|mini|turbo"
_VERSION = rf"(?:[- ]?\d[a-z\d_.]*(?<!\.)|[- ](?:{_SIZE})(?![a-z\d])){{0,4}}"
_LETTER = re.compile(rf"[^\W\d_{UNSPACED}]")
_SELF = re.compile(
    rf"\b(I am|I['’]m|my name is|(?:^|(?<=[.!?] ))(?:speaking )?as) "
    rf"(?:an? )?(?:(?:{_FAMILY})(?:['’]s)? )?(?:{_FAMILY}){_VERSION}\b",
    re.IGNORECASE | re.MULTILINE,
)
_MADE = ("made by", "built by", "created by", "trained by", "developed by")
_MAKER = re.compile(
    rf"\b((?:model|assistant|AI|\[model\]),? (?:{'|'.join(_MADE)})) "
    rf"(?:{_FAMILY}|google(?: deepmind)?|meta|alibaba(?: cloud)?|microsoft)\b",
    re.IGNORECASE,
)


def deal_letters(authors: Sequence[str], seed: int) -> dict[str, str]:
    """Letter to author. Hashing, unlike `random`, gives the same deal in every Python."""
    dealt = sorted(authors, key=lambda author: hashlib.sha256(f"{seed}:{author}".encode()).digest())
    return dict(zip(ascii_uppercase, dealt, strict=False))


def others_in_turn(items: Sequence[T], own: T) -> list[T]:
    """Those after `own`, wrapping round: across all judges, each item holds each place once."""
    index = items.index(own)
    return [*items[index + 1 :], *items[:index]]


class Scrubber:
    """Removes names that would give an author away, but spares those that the material uses."""

    def __init__(self, names: Iterable[str], material: str, mask: str = "[model]") -> None:
        used = material.casefold()
        forms = {form for name in names for form in (name, name.rpartition("/")[2])}
        # A short name of letters alone is an ordinary word, such as the model `a` of `local/a`.
        forms = {form for form in forms if len(form) > 3 or re.search(r"[a-z]\d", form)}
        secret = [re.escape(form) for form in sorted(forms, key=lambda form: (-len(form), form))]
        spared = [_word(pattern, used) for pattern in secret]
        patterns = [pattern for pattern, spare in zip(secret, spared, strict=True) if not spare]
        patterns += [name + _VERSION for name in _FAMILY.split("|") if not _word(name, used)]
        self._names = re.compile(whole("|".join(patterns) or "(?!)"), re.IGNORECASE)
        self._mask = mask
        self._signs = [*(form.casefold() for form in forms), *_FAMILY.split("|"), *_MADE]

    def __call__(self, text: str) -> str:
        folded = text.casefold()
        if not any(sign in folded for sign in self._signs):  # far quicker than the patterns
            return text
        text = _SELF.sub(r"\1 a model", text)
        return self._names.sub(self._masked, _MAKER.sub(r"\1 its maker", text))

    def _masked(self, name: re.Match[str]) -> str:
        """A model such as `r1` must not take the finding `R1` with it."""
        return name[0] if re.fullmatch(r"[A-Z]\d+", name[0]) else self._mask


def _word(pattern: str, text: str) -> bool:
    """Whether it starts a word. The literal comes first, so the search is a fast scan."""
    return any(
        not _LETTER.match(text[max(found.start() - 1, 0) : found.start()])
        for found in re.finditer(rf"{pattern.casefold()}(?![a-z])", text)
    )


def text_of(material: Material) -> str:
    return "\n".join([material.prompt or "", *(file.text for file in material.files)])
