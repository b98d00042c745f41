"""The display names of stages. Their own names are in histories, and cannot change."""

from council.rules.review import stages

_NAMES = {
    stages.REVIEWS: "reviews",
    stages.JUDGING: "cross-review",
    stages.DEFENCE: "defence",
    stages.REVOTE: "re-vote",
    # Spelt out, so that showing a run does not import every protocol.
    "batch": "advisors",
    "follow-up": "follow-up",
}


def stage_name(stage: str) -> str:
    name, _, number = stage.partition(".")
    if name == "turn":  # of a chat
        return f"turn {number or 1}"
    return _NAMES.get(name, name.replace("-", " ")) + f", round {number}" * bool(number)


def stage_title(stage: str) -> str:
    return stage_name(stage).capitalize()
