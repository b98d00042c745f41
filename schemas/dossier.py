"""The reviews of a run, once they are labelled and their quotes looked up."""

from council.schemas.base import Model, Omitted
from council.schemas.tally import RaisedFinding


class Entry(Model):
    label: str
    author: str
    """A seat's id, or the name of the extra review."""
    overall: str
    prose: str
    findings: list[RaisedFinding]
    structured: bool
    cut: bool
    part: Omitted[int] = None
    """Of a split review."""

    @property
    def title(self) -> str:
        return f"{self.label}, part {self.part}" if self.part else self.label


class Dossier(Model):
    entries: list[Entry]
    """Part by part, in the order of their labels."""
