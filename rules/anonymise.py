"""Keeps judges and the chair blind to who wrote what."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import TypeVar

from council.rules.text.words import UNSPACED, whole
from council.schemas.requests import Material

T = TypeVar("T")

_FAMILY = (
    "anthropic|chatgpt|claude|codestral|codex|deepseek|gemini|gemma|glm|gpt|grok|kimi|llama|"
    "mistral|mixtral|moonshot|openai|qwen|smollm|xai"
)
_CODE = "(?<=claude.)(?-i:Code|(?<=-)code)"  # the program, and not "the Claude code path"
_SHORT = ("opus", "sonnet", "haiku")
"""Models that go by this word alone. It is an ordinary one, unless a version follows."""
_SIZE = f"{'|'.join(_SHORT)}|pro|flash|mini|turbo|sol|terra|luna|astra|{_CODE}"
# Atomic, or a long number would be tried in every way that it can be split.
_NUMBER = r"(?>\d[a-z\d_.]{0,30}(?<!\.))(?!%)"
_WORD = rf"[- ](?:{_SIZE})(?![a-z\d])"
_VERSION = rf"(?:[- ]?{_NUMBER}|{_WORD}){{0,4}}"
_MINOR = r"(?:(?<=\d)\.\d++)?"
_RELEASE = r"[- ][1-9](?:\.\d\d?)?(?![a-z\d]|[.,]\d)"
_LETTER = rf"[^\W\d_{UNSPACED}]"
_INTRODUCTION = (
    r"(?im)\b(I am|I['’]m|my name is|(?:^|(?<=[.!?] ))(?:speaking as|(?P<as>as))) "
    rf"(?:an? )?(?:(?:{_FAMILY})(?:['’]s)? )?"
)
_NO_CAUSE = (
    rf"(?(as)(?=(?: here)?[,:]| \(| (?:I|my|from (?:{_FAMILY})|(?:here|agent|CLI),? I"
    r"|(?:AI |language )?(?:model|assistant))\b))"
)
"""A bare "As" may only give a cause: "As Codex runs on forks, ..." """
_MADE = ("made by", "built by", "created by", "trained by", "developed by")
_MAKER = (
    rf"(?i)\b((?:model|assistant|AI|\[model\]),? (?:{'|'.join(_MADE)})) "
    rf"(?:{_FAMILY}|google(?: deepmind)?|meta|alibaba(?: cloud)?|microsoft)\b"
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
        forms = {form for name in names for form in (name, name.rpartition("/")[2])}
        # A short name of letters alone is an ordinary word, such as the model `a` of `local/a`.
        telling = (form for form in forms if len(form) > 3 or re.search(r"[a-z]\d", form))
        self._forms = sorted(telling, key=lambda form: (-len(form), form))
        self._signs = [*map(str.casefold, self._forms), *_FAMILY.split("|"), *_SHORT, *_MADE]
        self._material = material
        self._mask = mask

    def __call__(self, text: str) -> str:
        folded = text.casefold()
        if not any(sign in folded for sign in self._signs):  # far quicker than the patterns
            return text
        text = re.sub(_MAKER, r"\1 its maker", self._introductions.sub(r"\1 a model", text))
        return self._names.sub(self._masked, text)

    @cached_property
    def _introductions(self) -> re.Pattern[str]:
        names = "|".join([*(_as_written(form) for form in self._forms if _is_known(form)), _FAMILY])
        return re.compile(rf"{_INTRODUCTION}(?:{names}){_MINOR}{_VERSION}\b{_NO_CAUSE}")

    @cached_property
    def _names(self) -> re.Pattern[str]:
        used = self._material.casefold()
        secret = (form for form in self._forms if not _is_used(form, used))
        patterns = [_as_written(form) + _rest_of(form) * _is_known(form) for form in secret]
        seated = " ".join(self._forms)
        short = (name for name in _SHORT if name in seated and not _is_used(name, used))
        patterns += [rf"(?:claude[- ]{n}|{n}(?={_RELEASE})){_rest_of(n)}" for n in short]
        patterns += [name + _VERSION for name in _FAMILY.split("|") if not _word(name, used)]
        return re.compile(whole("|".join(patterns) or "(?!)"), re.IGNORECASE)

    def _masked(self, name: re.Match[str]) -> str:
        """A model such as `r1` must not take the finding `R1` with it."""
        return name[0] if re.fullmatch(r"[A-Z]\d+", name[0]) else self._mask


def _is_known(name: str) -> bool:
    """Any other, such as `step-3`, may be ordinary words."""
    return name in _SHORT or bool(re.search(_FAMILY, name, re.IGNORECASE))


def _is_used(name: str, material: str) -> bool:
    if name == "opus":  # the codec also shows as OpusEncoder, libopus, -lopus or pyopus
        return _word(r"(?:lib|l|py)?opus\w*", material)
    return _word(f"{name}s?" if name in _SHORT else _as_written(name), material)


def _as_written(name: str) -> str:
    """Prose has a space for a hyphen, or a point within a number."""
    hyphen = r"(?:[- ]|(?<=[0-9])\.)" if _is_known(name) else "-"
    return hyphen.join(map(re.escape, name.split("-")))


def _rest_of(name: str) -> str:
    """What may follow a name and be part of it. If it has its number, one set apart is a fact."""
    number = _MINOR if re.search(r"\d", name) else f"(?:{_RELEASE})?"
    return rf"{number}(?:-{_NUMBER}|{_WORD}){{0,4}}"


def _word(pattern: str, text: str) -> bool:
    """Whether it starts a word. The literal comes first, so the search is a fast scan."""
    return any(
        not re.match(_LETTER, text[max(found.start() - 1, 0) : found.start()])
        for found in re.finditer(rf"{pattern.casefold()}(?![a-z])", text)
    )


def text_of(material: Material) -> str:
    return "\n".join([material.prompt or "", *(file.text for file in material.files)])
