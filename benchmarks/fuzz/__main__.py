"""Fuzzes the parsers: python -m benchmarks.fuzz

Each must return or raise only its declared error, keep its invariants, and take time about linear
in its input. Half of the time goes on mutated inputs. The rest goes on repeating short patterns,
looking for one whose time grows faster than its length.
"""

import argparse
import random
import sys
from time import process_time

from benchmarks.fuzz import calls, changes, inputs, replies, typed
from benchmarks.fuzz.target import COUNTER
from council.schemas.errors import CouncilError, describe_bug

TARGETS = replies.TARGETS | calls.TARGETS | changes.TARGETS | inputs.TARGETS | typed.TARGETS
SHORT, LONG = 6000, 48_000


def attempt(target, text, faults):
    """Whether it was accepted. Of the faults from one place, the shortest input is kept."""
    try:
        return bool(target.read(text))
    except target.refusals as error:
        if isinstance(error, CouncilError) and not error.hint:
            faults["A refusal with no next step"] = text
    except Exception as error:
        fault = describe_bug(error, "on this input")
        faults[fault] = min(faults.get(fault, text), text, key=len)
    return False


def growth(target, head, pattern, tail, faults):
    """Time for eight times the input, over eight times the time."""

    def seconds(size):
        repeats = (pattern.replace(COUNTER, f"{n}") for n in range(size // len(pattern) + 1))
        text = head + "".join(repeats) + tail
        began = process_time()
        attempt(target, text, faults)
        return process_time() - began

    return seconds(LONG) / (LONG / SHORT) / max(seconds(SHORT), 0.002)


def repetition(target, rng):
    """A pattern, and what stands before and after it. One kind is a seed's own lines."""
    seed = rng.choice(target.seeds)
    if rng.random() < 0.25:
        lines = seed.splitlines(keepends=True)
        at = rng.randrange(len(lines))
        return "".join(lines[:at]), "".join(lines[at:][: rng.randint(1, 2)]), "".join(lines[at:])
    at, pattern = rng.randrange(len(seed)), "".join(rng.choices(target.marks, k=rng.randint(1, 3)))
    return seed[:at], pattern, rng.choice(["", seed[at:], seed[at:]])


def fuzz(name, seconds, seed):
    """Returns the faults, each with an input that shows it."""
    target, faults = TARGETS[name], {}
    for text in target.seeds:
        if not attempt(target, text, faults):
            faults["A seed is refused"] = text
    began, rng, tried, accepted = process_time(), random.Random(seed), 0, 0
    while not tried or process_time() < began + seconds / 2:
        tried += 1
        accepted += attempt(target, target.mutate(rng, target.seeds, target.marks), faults)
    rng, patterns, worst = random.Random(seed), 0, 0.0  # anew, since machines get unequally far
    while process_time() < began + seconds:
        head, pattern, tail = repetition(target, rng)
        ratio, patterns = growth(target, head, pattern, tail, faults), patterns + 1
        if ratio > 2:  # once more, since a pause of the machine looks the same
            ratio = min(ratio, growth(target, head, pattern, tail, faults))
        worst = max(worst, ratio)
        if ratio > 3:
            faults[f"{ratio:.0f} times linear on {pattern[:60]!r}"] = f"{head[-60:]}…{tail[:30]}"
    print(
        f"{name}: {tried:,} inputs, {accepted / tried:.1%} accepted, {patterns:,} patterns, "
        f"at worst {worst:.1f} times linear, {process_time() - began:.0f} CPU seconds"
    )
    for fault, text in list(faults.items())[:20]:
        print(f"  {fault}: {text[:2000]!r}")
    sys.stdout.flush()
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("--seconds", type=float, default=90, help="of CPU for each parser (90)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", choices=TARGETS, help="may be repeated")
    given = parser.parse_args()
    found = [fuzz(name, given.seconds, given.seed) for name in given.only or TARGETS]
    sys.exit(any(found))
