import pytest

from council.rules.decide.panel import choose_specialists
from council.rules.decide.record import calibrated
from council.schemas.config import Specialist
from council.schemas.decide import Opinion
from council.schemas.errors import CouncilError

OWN = {"Legal": Specialist(brief="Licences.", keywords=["licen*", "许可证"])}


@pytest.mark.parametrize(
    ("question", "named", "expected"),
    [
        ("Tabs or spaces?", [], ["general", "architecture"]),
        ("Should the author build it again?", [], ["general", "architecture"]),
        ("React or Vue?", [], ["frontend", "general"]),
        ("Run the LLM on Kubernetes?", [], ["ai", "infrastructure", "general"]),
        ("JWTs for sessions?", [], ["security", "general", "quality"]),
        ("When do we migrate?", ["frontend", "AI"], ["frontend", "ai", "quality"]),
        ("Is this licence safe?", [], ["legal", "general"]),
        ("应该用React还是别的?", [], ["frontend", "general"]),
        ("这个MIT许可证安全吗?", [], ["legal", "general"]),
    ],
)
def test_who_is_asked(question, named, expected):
    assert list(choose_specialists(question, named, OWN).lenses) == expected


def test_an_unknown_specialist_is_refused_with_the_choices():
    with pytest.raises(CouncilError, match="legal"):
        choose_specialists("?", ["astrology"], OWN)


@pytest.mark.parametrize(
    ("said", "claims", "left"),
    [
        ("High", "abc", "High"),
        ("High", "aab", "Medium"),
        ("High", "", "Low"),
        ("Medium", "a", "Medium"),
        ("Medium", "", "Low"),
    ],
)
def test_confidence_must_rest_on_claims(said, claims, left):
    opinion, note = calibrated(
        Opinion(position="p", claims=list(claims), risks=list("wxyz"), confidence=said)
    )
    assert (opinion.confidence, bool(note), len(opinion.risks)) == (left, said != left, 3)
