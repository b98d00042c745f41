from council.clients.scripted.server import Answer
from tests.support.panel import fenced, refusal
from tests.support.schemas import conforming

FANOUT = ["fanout", "--models", "p/ada,p/bob,p/cyd", "--prompt", "Name it."]


def test_a_fanout_with_a_failure_exits_2_and_a_retry_mends_it(world):
    world.panel.once("bob", "answer", refusal(403, "not for you"))
    first = world.cli(*FANOUT)
    assert (first.code, "not for you" in first.err) == (2, True)
    assert first.out == "## p/ada\n\nThe answer of ada.\n\n## p/cyd\n\nThe answer of cyd.\n"
    assert {(r.prompt.strip(), r.schema) for r in world.calls()} == {("Name it.", None)}
    mended = world.cli("retry", "--json")
    assert (mended.code, len(world.calls())) == (0, 4)
    assert conforming(mended.file("answers.json"))["answers"][1]["text"] == "The answer of bob."


def test_a_stand_in_is_named_even_if_the_seats_name_starts_with_its_own(world):
    world.panel.always("spare", "*", refusal(403, "no"))
    bench = ["--models", "p/spare,p/bob", "--fallback", "p/spare=p/spa", "--no-validate-model"]
    result = world.cli("fanout", *bench, "--prompt", "Name it.", "--json")
    assert "### p/spare (answered by p/spa)" in result.file("report.md")


def test_a_fanout_with_no_answer_has_no_result(world):
    world.panel.always("*", "*", refusal(403, "no"))
    result = world.cli(*FANOUT)
    assert (result.code, result.out) == (1, "")


def test_ask_prints_only_the_answer_and_continue_carries_the_thread(world):
    asked = world.cli("ask", "Is it sound?", "--model", "p/ada", "--context", "plan.md")
    assert (asked.code, asked.out, list(world.path.glob("council-*"))) == (
        0,
        "The answer of ada.\n",
        [],
    )
    world.panel.once("ada", "answer", "Because of expiry.")
    assert world.cli("continue", "last", "Why?").out == "Because of expiry.\n"
    world.cli("continue", "last", "And then?")
    first, _, third = (request.prompt for request in world.calls())
    assert third.startswith(first.rstrip())  # so that a provider's cache covers it
    assert (
        third.index("The answer of ada.")
        < third.index("Why?")
        < third.index("Because of")
        < third.index("And then?")
    )


def test_fold_prints_a_summary_and_keeps_the_whole(world):
    world.panel.once("ada", "answer", fenced({"summary": "In short: no."}, prose="A long answer."))
    assert world.cli("ask", "Is it sound?", "--model", "p/ada", "--fold").out == "In short: no.\n"
    assert "A long answer." in world.cli("read").out


def test_continuing_a_council_asks_its_chair(world):
    world.review()
    assert world.cli("continue", "last", "Which first?").out == "The answer of chief.\n"
    assert all(
        words in world.calls()[-1].prompt
        for words in ("Entries never", "Point 1", "Add an expiry.")
    )


def test_a_follow_up_inherits_the_losses_of_its_run(world):
    world.panel.once("bob", "answer", refusal(403, "no"))
    world.cli(*FANOUT)
    for _ in range(2):
        result = world.cli("continue", "last", "Why?", "--json")
        assert result.lost == ["earlier-run-degraded"]
        assert result.loss("earlier-run-degraded")["why"] == "The answer of p/bob was lost"


def test_a_loss_that_recurs_in_follow_ups_is_named_once(world):
    world.panel.usual = lambda _: Answer("Half", cut=True)
    world.cli("ask", "Why?", "--model", "p/ada")
    for _ in range(2):
        result = world.cli("continue", "last", "Why?", "--json")
    assert result.loss("earlier-run-degraded")["why"] == "The answer of p/ada was cut off"


def test_answers_that_fit_under_the_ceiling_are_a_result(world):
    world.provide(input_price=0, output_price=100)
    world.panel.always("*", "*", lambda request: Answer("Yes.", cost=0.24, first_token_delay=0.3))
    result = world.cli(*FANOUT, "--max-cost", 0.66, "--json")
    assert (result.code, result.lost, len(world.calls())) == (2, ["budget-refusal"], 2)
