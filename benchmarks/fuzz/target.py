"""What a target is, and the ways in which its seeds are spoilt."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

JSON_MARKS = [*'{}[]",:\\\n ', "null", "1e999", "-", "[]", "{}", "\\ud800", "\u2028", "9" * 5000]
COUNTER = "№"
"""In a mark that is repeated, it stands for the repeat's number."""
_VALUE = re.compile(r'(?:(?<=": )|(?<== )|(?<=, )|(?<=\[))(?!"\w*":)\S')
_ODD_VALUES = [
    *("null", "true", "0", "-1", "1.5", "1e999", "NaN", "9" * 30, '""', '"7"', '"\\ud800"'),
    *('"\\u0000"', "[]", "[1]", '["a"]', "[{}]", "{}", '{"a": null}', "[" * 300 + "]" * 300),
]


def mutated(rng, seeds, marks):
    text = rng.choice(seeds)
    for _ in range(rng.randint(1, 5)):
        start = rng.randrange(len(text) + 1)
        added = rng.choice([rng.choice(marks), "", text[rng.randrange(len(text) + 1) :][:30]])
        text = text[:start] + added + text[start + rng.choice([0, 0, 1, 5, 40]) :]
    return text


def mutated_values(rng, seeds, marks):
    """Mostly keeps JSON or TOML well formed, so that what reads the values is reached."""
    if rng.random() < 0.2:
        return mutated(rng, seeds, marks)
    text = rng.choice(seeds)
    for _ in range(rng.randint(1, 2)):
        if not (spans := _spans(text)):
            break
        start, end = rng.choice(spans)
        if text[start] == '"' and rng.random() < 0.5:
            value = json.dumps(mutated(rng, [json.loads(text[start:end])], marks))
        else:
            value = rng.choice([*_ODD_VALUES, text[slice(*rng.choice(spans))]])
        text = text[:start] + value + text[end:]
    return text


def _spans(text):
    decode = json.JSONDecoder().raw_decode
    spans = []
    for found in _VALUE.finditer(text):
        try:
            spans.append((found.start(), decode(text, found.start())[1]))
        except ValueError:
            continue  # it is no JSON value
    return spans


@dataclass(frozen=True)
class Target:
    read: Callable[[str], object]
    """Asserts its invariants, and returns something true if the parser accepted the input."""
    seeds: list[str]
    marks: list[str]
    """Pieces of the format, to put in and to repeat."""
    refusals: tuple[type[Exception], ...] = ()
    """All that it may raise."""
    mutate: Callable = mutated
