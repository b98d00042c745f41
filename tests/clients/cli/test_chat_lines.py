import pytest

from council.clients.cli.chatting import _sources
from council.schemas.errors import CouncilError


@pytest.mark.parametrize("words", ["~a\0", "--diff a\0"])
def test_a_pasted_name_with_a_nul_in_it_is_refused(words):
    with pytest.raises(CouncilError, match="No name can hold a NUL"):
        _sources(words)
