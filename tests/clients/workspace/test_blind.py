from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from council.clients.workspace.blind import NameHider
from council.rules.models.seats import seat_models
from council.schemas.requests import Options


def blindfold(*models, seed=1, **options):
    request = SimpleNamespace(
        seats=seat_models(models),
        chair="local/chair",
        options=Options(**options),
        seed=seed,
        spec=None,
        earlier_routes={},
    )
    served = SimpleNamespace(end=SimpleNamespace(resolved_model="zephyr-7b-2026"))
    state = SimpleNamespace(request=request, messages=[], routes={}, attempts=[served], losses=[])
    return NameHider(state)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("review-acme-zephyr-7b.md", "review-[model].md"),
        ("ZEPHYR said", "[model] said"),
        ("我是zephyr模型", "我是[model]模型"),
        ("served by zephyr-7b-2026", "served by [model]"),
        ("I asked acme/zeph…", "I asked [model]…"),
        ("that is nimbus-2", "that is [model]"),
        ("Set GEMINI_API_KEY", "Set [provider]_API_KEY"),
        ("unlike GPT-5", "unlike [model]"),
        ("The chair was lost", "The chair was lost"),
    ],
)
def test_every_form_of_a_name_is_hidden(text, shown):
    names = blindfold("acme/zephyr:7b", "fast", "stub/lost", aliases={"fast": "other/nimbus-2"})
    assert names.shown(text) == shown


def test_a_name_after_an_escaped_line_break_is_hidden():
    quoted = blindfold("x/nimbus").quoted(r'"Hello.\nNimbus,\nClaude\nand C:\nimbus"')
    assert quoted == r'"Hello.\n[model],\n[model]\nand C:\[model]"'


def test_pseudonyms_do_not_follow_the_bench():
    first = {blindfold("x/one", "x/two", "x/six", seed=seed).shown("x/one") for seed in range(20)}
    assert first == {"Model 1", "Model 2", "Model 3"}


@given(st.lists(st.sampled_from([*"<>&\"'; #3\n", "lt", "gt", "amp"]), max_size=20).map("".join))
def test_hiding_names_never_turns_text_into_markup(text):
    def page(name):
        words = escape(f"{text} {name} {text}")
        return f'<p class="x" title="{words}">{words}</p>'

    assert blindfold("x/<b>&'z").html(page("x/<b>&'z")) == page("Model 1")
