"""Searches one long text thousands of times, without reading all of it each time."""

from collections.abc import Iterator
from functools import cached_property

_GRAM, _STEP = 6, 4
_PROBE = 120
"""How much of a needle is used to rule blocks out."""
_BLOCK = 16_384
_SLOTS = 2**18
_SCANS_BEFORE_INDEX = 40


class TextIndex:
    """Notes which blocks hold each sampled piece of the text, and searches only those that could
    hold a needle. The notes are made once plain searching has cost about as much."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._scanned = 0
        self._blocks: dict[str, int] = {}

    def find(self, needle: str, start: int, end: int) -> int:
        """Where it first starts, from `start` up to `end`; or -1."""
        for first, last in self._stretches(needle, start, end):
            if (at := self.text.find(needle, first, last + len(needle) - 1)) >= 0:
                self._scanned += at - first
                return at
            self._scanned += last - first
        return -1

    def _stretches(self, needle: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        cheap = end - start <= _BLOCK or self._scanned < _SCANS_BEFORE_INDEX * len(self.text)
        if cheap or len(needle) < _GRAM + _STEP - 1:
            yield start, end
            return
        block = start // _BLOCK
        blocks = self._possible(needle[:_PROBE]) >> block
        while blocks:
            skipped = (blocks & -blocks).bit_length()
            block, blocks = block + skipped, blocks >> skipped
            if (first := max(start, (block - 1) * _BLOCK)) >= end:
                return
            yield first, min(end, block * _BLOCK)

    def _possible(self, probe: str) -> int:
        """A bit for each block. A match lines up with the samples at one of `_STEP` offsets."""
        if probe not in self._blocks:
            slots, possible = self._slots, 0
            for offset in range(_STEP):
                blocks = -1
                for at in range(offset, len(probe) - _GRAM + 1, _STEP):
                    blocks &= slots[hash(probe[at : at + _GRAM]) % _SLOTS]
                possible |= blocks
            self._blocks[probe] = possible
        return self._blocks[probe]

    @cached_property
    def _slots(self) -> list[int]:
        text, slots = self.text, [0] * _SLOTS
        for block, start in enumerate(range(0, len(text), _BLOCK)):
            bit, samples = 1 << block, range(start, start + _BLOCK + _PROBE, _STEP)
            for gram in {text[at : at + _GRAM] for at in samples}:
                slots[hash(gram) % _SLOTS] |= bit
        return slots
