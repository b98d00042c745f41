import asyncio

import pytest

from council.activities.waiting import all_of


async def test_the_first_error_is_raised_as_it_is_and_leaves_nothing_running():
    async def refuse():
        raise LookupError

    before = asyncio.all_tasks()
    with pytest.raises(LookupError):
        await all_of([asyncio.Event().wait(), refuse()])
    assert asyncio.all_tasks() <= before
