"""Takes inline reasoning out of an answer, and leaves alone an answer that quotes its marks."""

import re
from itertools import islice

_HARMONY_ANSWER = r"(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final[^\n]{0,40}?<\|message\|>"
_TAGS = ("think", "thinking", "thought", "thoughts", "seed:think", "mm:think")
_TAGS_OF_PROMPTS = ("reasoning", "reflection", "scratchpad")
"""No chat template opens these, so a lone closing one is a quotation."""
_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in (*_TAGS, *_TAGS_OF_PROMPTS)},
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "here is my thought process:": "here is my response:",  # Granite
    "here are my reasoning steps:": "[begin final response]",  # Apriel
}
_CLOSINGS = {
    opening: re.compile(closing, re.IGNORECASE | re.ASCII)
    for opening, closing in {
        **{opening: re.escape(closing) for opening, closing in _MARKS.items()},
        "<|channel|>analysis<|message|>": _HARMONY_ANSWER,  # gpt-oss
    }.items()
}
_ANY_OPENING = "|".join(map(re.escape, _CLOSINGS))
_FIRST_OPENING = re.compile(
    rf"\s*(?:<\|start\|>assistant)?({_ANY_OPENING})", re.IGNORECASE | re.ASCII
)
# An opening counts at the start of a line, or after a whole sentence.
_FENCE_OR_OPENING = re.compile(
    rf"^[ \t]*+(?P<fence>`{{3,}}+(?=[^`\n]*+$)|~{{3,}})|^({_ANY_OPENING})"
    rf"|(?<=[.!?]) ?({_ANY_OPENING})",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
_LONE_CLOSINGS = "|".join(
    closing.pattern
    for opening, closing in _CLOSINGS.items()
    if opening.strip("<>") not in _TAGS_OF_PROMPTS and not opening.startswith("here is")
)
_LONE_CLOSING = re.compile(
    rf"(?=[<\[◁])(?:{_LONE_CLOSINGS})",  # a look at one character passes over most of a reply
    re.IGNORECASE | re.ASCII,
)
_SIGNS = (*_CLOSINGS, *_MARKS.values(), "<|channel|>final")
"""A text with none of these, as nearly all are, needs no search."""
_LINE_END = re.compile(r"[ \t\r]*(?:\n|\Z|```|\{)")
_WRAPPERS = {
    "<answer>": "</answer>",
    "<response>": "</response>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
}
_MOST_TRIES = 16  # each can cost the reply's length


def without_thinking(text: str, *, had_channel: bool = False, cut: bool = False) -> str:
    """`had_channel`: the server split the reasoning off itself, so none can lack its opening.

    `cut`: the reply ends early, perhaps in the middle of a thought.
    """
    lowered, start = text.lower(), 0
    if not any(mark in lowered for mark in _SIGNS):
        return text
    for _ in range(_MOST_TRIES):
        if not (opening := _FIRST_OPENING.match(text, start)):
            break
        if not (closings := _closings(text, opening[1], opening.end())):
            if opening[1].lower().startswith("here ") and not cut:  # any model may say that
                break
            return ""
        plain = (each for each in closings if not _is_quoted(text, opening.end(), each))
        start = next(plain, closings[0]).end()
    start = start or _after_lone_closing(text, had_channel)
    answer = _unwrapped(text[start:].lstrip()) if start else text
    return _without_later_thoughts(answer, cut)


def _closings(text: str, opening: str, start: int) -> list[re.Match[str]]:
    """But for those with a quotation mark on each side."""
    found = islice(_CLOSINGS[opening.lower()].finditer(text, start), _MOST_TRIES)
    marks = ("`", '"', "'")
    return [
        closing
        for closing in found
        if not (text.endswith(marks, 0, closing.start()) and text.startswith(marks, closing.end()))
        or text.startswith("```", closing.end())
    ]


def _after_lone_closing(text: str, had_channel: bool) -> int:
    """Some chat templates put the opening mark in the prompt."""
    if not (closing := _LONE_CLOSING.search(text)):
        return 0
    before = text[: closing.start()].lower()
    opened = any(mark in before and end.match(closing[0]) for mark, end in _CLOSINGS.items())
    if before.strip() and (had_channel or opened or _is_quoted(text, 0, closing)):
        return 0
    return closing.end()


def _without_later_thoughts(text: str, cut: bool) -> str:
    """Those that stand as blocks of their own, outside code."""
    kept, start, fence, tries = [], 0, "", 0
    for found in _FENCE_OR_OPENING.finditer(text):
        if found.start() < start:
            continue
        if marks := found["fence"]:
            fence = marks if not fence else "" if marks.startswith(fence) else fence
        elif not fence and (tries := tries + 1) <= _MOST_TRIES:
            if _in_json_string(text[start : found.start()]):
                continue
            ends = (
                closing.end()
                for closing in _closings(text, found[2] or found[3], found.end())
                if (_LINE_END.match(text, closing.end()) or text[closing.start() - 1] == "\n")
                and not _is_quoted(text, found.end(), closing)
            )
            unfinished = cut and _LINE_END.match(text, found.end())
            if end := next(ends, len(text) if unfinished else 0):
                kept.append(text[start : found.start()])
                start = end
    return "".join([*kept, text[start:]]).strip() if kept else text


def _in_json_string(before: str) -> bool:
    """Models put raw line breaks in them."""
    up_to_quote = re.sub(r"\\.", "", before).rpartition('"')[0]
    return up_to_quote.rstrip().endswith('":')


def _is_quoted(text: str, start: int, mark: re.Match[str]) -> bool:
    """By the look of the text from `start` up to the mark."""
    before, rest = text[start : mark.start()], text[mark.end() :].partition("\n")[0]
    line = before.rpartition("\n")[2].replace('\\"', "").replace("```", "")
    in_quotes = line.count("`") % 2 or line.count('"') % 2 or line.endswith(("'", "“", "("))
    in_sentence = line.endswith(" ") and line.rstrip()[-1:] not in ".!?" and rest.strip()
    in_code = before.count("```") % 2 or (line.isspace() and len(line.expandtabs()) >= 4)
    return bool(in_quotes or in_sentence or in_code or line.strip() in (">", "-", "+", "*"))


def _unwrapped(answer: str) -> str:
    """Some models mark their answer too."""
    for opening, closing in _WRAPPERS.items():
        if answer.startswith(opening):
            return answer.removeprefix(opening).rstrip().removesuffix(closing).strip()
    return answer.removesuffix("<|return|>").removesuffix("[END FINAL RESPONSE]")
