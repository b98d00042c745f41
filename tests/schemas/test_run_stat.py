import pytest

from council.rules.money.spend import format_spend, total
from council.rules.scoring.run_stats import usage_of
from council.schemas.tally import RunStat


@pytest.mark.parametrize(
    ("usage", "shown"),
    [
        (None, "unknown"),
        ({"tokens": {"input": 5, "output": None}, "cost": None}, "unknown"),
        ({"cost": {"amount": 0, "source": "unknown"}}, "unknown"),
        ({"cost": {"amount": None, "source": "reported"}}, "unknown"),
        ({"cost": {"amount": 0.25}}, "$0.2500"),
        ({"cost": {"amount": 0.25, "source": "mixed"}, "more": 1}, "$0.2500"),
        ({"cost": {"amount": 0, "source": "free"}}, "$0.00"),
    ],
)
def test_no_cost_is_lost_and_none_is_invented(usage, shown):
    assert format_spend(total([usage_of(RunStat.model_validate({"usage": usage}))])) == shown
