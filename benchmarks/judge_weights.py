"""Do learnt judge weights beat a plain majority? Measured on LLMBar's votes and gold labels.

    python benchmarks/judge_weights.py PATH

PATH is a JSONL file, or a folder of them. docs/tally.md gives the format, figures and credit.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, ValidationError

from council.rules.scoring.ledger import outcome_of
from council.rules.scoring.tally import tally
from council.rules.scoring.weights import learn_weights
from council.schemas.tally import Adjudication, Meta, RaisedFinding, Tally, TallyInput

# An item is the finding "output 1 is better". A judge takes a side only if it picks the same
# output in both orders of presentation.
VOTES: dict[tuple[object, ...], str] = {(1, 1): "agree", (2, 2): "dispute"}


class Item(BaseModel):
    id: str
    gold: Literal[1, 2]
    votes: dict[str, tuple[object, object]]


def judges_of(items: Sequence[Item]) -> list[str]:
    return sorted({judge for item in items for judge in item.votes})


def count(items: Sequence[Item], weights: dict[str, float] | None = None) -> Tally:
    return tally(
        TallyInput(
            meta=Meta(run_id="llmbar", models=judges_of(items)),
            findings=[RaisedFinding(id=item.id) for item in items],
            adjudications=[
                Adjudication(finding_id=item.id, judge=judge, verdict=VOTES.get(pair, "neutral"))
                for item in items
                for judge, pair in item.votes.items()
            ],
            weights=weights,
        )
    )


def accuracy(items: Sequence[Item], weights: dict[str, float] | None = None) -> float:
    """In percent. The sign of a finding's support is the prediction, and a tie scores half."""
    return 100 * fmean(
        (finding.support > 0) == (item.gold == 1) if finding.support else 0.5
        for item, finding in zip(items, count(items, weights).findings, strict=True)
    )


def measure(items: Sequence[Item]) -> dict[str, float]:
    train, test = items[0::2], items[1::2]
    trained = count(train)
    outcomes = [
        outcome_of(trained, item.id, "accepted" if item.gold == 1 else "denied") for item in train
    ]
    judges = judges_of(items)
    alone = [{other: float(other == judge) for other in judges} for judge in judges]
    return {
        "plain majority": accuracy(test),
        "best single judge": accuracy(test, max(alone, key=lambda one: accuracy(train, one))),
        "learnt weights": accuracy(test, learn_weights(filter(None, outcomes))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure learnt judge weights on LLMBar's votes.")
    parser.add_argument("path", type=Path, help="a JSONL file of votes, or a folder of them")
    path = parser.parse_args().path
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    if not files:
        parser.error(f"{path} holds no .jsonl file")
    for file in files:
        try:
            lines = file.read_bytes().splitlines()
            items = [Item.model_validate_json(line) for line in lines if line.strip()]
        except (OSError, ValidationError) as error:
            parser.error(f"cannot read {file}: {error}")
        if len(items) < 2 or not judges_of(items):
            parser.error(f"{file} needs votes on two items at least: one to learn, one to test")
        print(f"{file.name}: {len(items)} items, {len(judges_of(items))} judges")
        for name, figure in measure(items).items():
            print(f"  {name:<18} {figure:.1f}%")


if __name__ == "__main__":
    main()
