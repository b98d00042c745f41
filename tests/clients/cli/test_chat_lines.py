import pytest

from council.clients.cli.chatting import _sources
from council.schemas.errors import CouncilError
from tests.support.chatting import chat, chat_id


@pytest.mark.parametrize("words", ["~a\0", "--diff a\0"])
def test_a_pasted_name_with_a_nul_in_it_is_refused(words):
    with pytest.raises(CouncilError, match="No name can hold a NUL"):
        _sources(words)


def test_a_chat_goes_on_with_another_model_and_more_files(world):
    first = chat(world, ["Why?"], "--model", "p/ada")
    flags = ["--model", "p/bob", "--context", "plan.md"]
    assert chat(world, ["How?", "/quit", "Unsent."], chat_id(first), *flags).code == 0
    assert [call.model for call in world.calls()] == ["ada", "bob"]
    assert all(words in world.calls()[1].prompt for words in ("answer of ada", "never expire"))


def test_files_after_a_diff_are_refused_and_not_dropped(world):
    assert "takes one base" in chat(world, ["/add --diff main plan.md"], "--model", "p/ada").err
