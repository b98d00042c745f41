import re

import pytest

from benchmarks.compare.__main__ import compare


@pytest.mark.slow
async def test_the_floor_makes_a_councils_calls_against_the_provider(capsys):
    assert await compare(["floor"], repeat=1, small=True) == 0
    assert re.search(r"\| floor \|.*floor \d+\.\d+ s", capsys.readouterr().out)
