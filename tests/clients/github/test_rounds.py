"""A pull request from push to push, each job on a runner that has only the cached state."""

import shutil
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from council.activities import receipts
from council.clients.github import summary_comment
from council.clients.github.memory import Memory
from council.rules.text.hashing import text_hash
from tests.support.branch import bug_hunters, module
from tests.support.holding import held
from tests.support.panel import refusal, stage_of
from tests.support.world import wait_for

A = module("a", line10="a_10 = BUG", line30="a_30 = BUG")
JOB = ("github", "--state", "state", "--json")


@pytest.fixture
def pull(pull, world):
    world.panel.usual = bug_hunters
    world.set(COUNCIL_STATE_KEY="a-secret-of-the-repository")
    pull.open({"a.py": A}, 'fail_on = "fix"')
    return pull


def fresh_runner(world):
    world.store = world.path / f"{uuid.uuid4().hex}.db"
    world.set(COUNCIL_STORE_URL=f"sqlite:///{world.store}")


def job(pull, *flags, same_store=False):
    """The result also has the `calls` that it made."""
    world = pull.world
    if not same_store:
        fresh_runner(world)
    before = len(world.calls())
    result = world.cli(*(["github", "--json"] if "--state" in flags else JOB), *flags)
    result.calls = [(call.model, stage_of(call)) for call in world.calls()[before:]]
    assert result.json["undelivered"] == [] or flags
    return result


def saved_receipts(world):
    state = world.path / "state/state.json"
    return state.exists() and state.read_bytes().count(b'"attempt-terminal"')


def threads(github):
    tops = (c for c in github.reviews.comments if "in_reply_to_id" not in c)
    return {c["body"].split("```\n ")[1].split()[0]: c for c in tops}


def test_findings_are_posted_once_resolved_when_fixed_and_a_rerun_is_free(pull, github):
    assert job(pull).code == 3 and "no earlier job left a state" in github.comments[0]["body"]
    first = threads(github)["a_10"]
    assert (first["path"], first["line"]) == ("a.py", 10)
    assert "```suggestion\na_10 = mended\n```" in first["body"]
    again = job(pull)
    assert (again.code, again.calls, len(github.reviews.comments)) == (3, [], 2)

    pull.push({"a.py": "b_1 = BUG\n" + A.replace("a_10 = BUG", "a_10 = 0")})
    assert job(pull).code == 3
    assert (list(threads(github)), github.reviews.resolved) == (["a_10", "a_30", "b_1"], {1})
    assert "**Fixed.**" in first["body"] and len(github.comments) == 1
    assert "Round 2: 1 fixed, 1 still open, 0 dismissed, 1 new." in github.comments[0]["body"]

    github.reviews.resolved.clear()  # by a person, who wants to discuss it
    github.reviews.may_resolve = False
    pull.push({"a.py": module("a")})
    last = job(pull)
    assert (last.code, github.reviews.resolved, github.reviews.count) == (0, set(), 2)
    assert "contents: write" in last.err and "**Fixed.**" in threads(github)["b_1"]["body"]


def test_a_writer_denies_by_replying_until_the_code_changes(pull, github, world):
    job(pull)
    reviews, (ten, thirty) = github.reviews, threads(github).values()
    for login in ("visitor", "stranger"):
        reviews.reply(ten, "/council deny", login)
    reviews.reply(thirty, "/council deny It is meant.", "lead")
    assert (job(pull).code, reviews.resolved) == (3, {thirty["id"]})
    name = github.comments[0]["body"].partition("must fix")[0].split("`")[-2]
    github.comment(f"/council deny {name}: so is this", "lead")
    passed = job(pull)
    assert (passed.code, passed.calls, passed.json["verdict"]) == (0, [], "Fix these first")
    assert (passed.json["title"], github.checks[-1]["conclusion"]) == (
        "Fix these first (gate overridden)",
        "success",
    )
    assert "denied, by lead" in github.comments[0]["body"]

    pull.push({"a.py": A.replace("a_30 = BUG", "a_30 = BUG * 2")})
    assert job(pull).code == 3 == job(pull).code
    assert "Their note: It is meant." in world.calls("ada", "review")[-1].prompt
    reviews.reply(ten, "/council reopen", "lead")
    job(pull)
    assert ten["id"] not in reviews.resolved and "**Dismissed" not in ten["body"]


@pytest.mark.parametrize("forgery", ["edited", "text", "another key", "another name", "no key"])
def test_a_state_that_is_not_the_repositorys_own_is_not_believed(pull, github, world, forgery):
    if forgery == "another key":
        world.set(COUNCIL_STATE_KEY="what-a-fork-could-make-up")
    job(pull, *["--name", "Other"] * (forgery == "another name"))
    world.set(COUNCIL_STATE_KEY="" if forgery == "no key" else "a-secret-of-the-repository")
    if forgery == "edited":
        path = world.path / "state/state.json"
        path.write_bytes(path.read_bytes().replace(b"Fix these first", b"Ship it"))
    elif forgery == "text":
        next((world.path / "state/texts").iterdir()).write_text("Other words.")
    result = job(pull)
    assert (result.code, len(result.calls)) == (3, 5)
    assert "This is a review in full" in github.comments[-1]["body"]
    assert len(github.reviews.comments) == 2 + 2 * (forgery == "another name")


def test_a_killed_jobs_calls_are_not_paid_for_by_the_next(pull, world):
    held(world, "chief", "chair")
    fresh_runner(world)
    process = world.spawn(*JOB)
    wait_for(lambda: saved_receipts(world) == 4)
    wait_for(lambda: world.calls("chief"))
    process.kill()
    world.finish(process)
    assert job(pull).calls == [("chief", "chair")]
    assert job(pull).calls == []


def test_a_cancelled_job_saves_what_its_worker_stores_as_it_stops(pull, world):
    held(world, "chief", "chair")
    process = world.spawn(*JOB)
    wait_for(lambda: world.calls("chief"))
    process.terminate()
    world.finish(process)
    assert saved_receipts(world) == world.receipts() == 5


def test_a_slow_save_does_not_undo_that_of_the_cancelled_job(pull, world, monkeypatch):
    sign, saves, done = Memory._signature, [], threading.Event()

    def slowly(self, body):
        saves.append(body)
        if len(saves) == 1:
            wait_for(lambda: world.calls("chief"))
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
            done.wait(2)  # in vain, unless a later save overtakes this one
        return sign(self, body)

    monkeypatch.setattr(Memory, "_signature", slowly)
    held(world, "chief", "chair")
    with ThreadPoolExecutor() as pool:
        saved = pool.submit(wait_for, lambda: saved_receipts(world) == 5)
        saved.add_done_callback(lambda _: done.set())
        world.cli(*JOB)
    assert saved_receipts(world) == world.receipts() == 5


def test_a_receipt_is_saved_though_it_was_dated_before_the_last_save(pull, world, monkeypatch):
    """It is dated before it waits for the store, and by its worker's clock."""
    behind = SimpleNamespace(now=lambda zone: datetime.now(zone) - timedelta(minutes=1))
    monkeypatch.setattr(receipts, "datetime", behind)
    chair = held(world, "chief", "chair")
    with ThreadPoolExecutor() as pool:
        saved = pool.submit(wait_for, lambda: saved_receipts(world) == 4)
        saved.add_done_callback(lambda _: chair.set())
        job(pull)
    assert saved.result()


def test_a_rerun_mends_a_degraded_round_and_a_failed_one_forgets_nothing(pull, world, github):
    world.panel.once("bob", "judge", refusal(403, "No."))
    assert job(pull).json["degraded"]
    mended = job(pull)
    assert (mended.json["degraded"], mended.calls) == (
        False,
        [("bob", "judge"), ("chief", "chair")],
    )
    pull.push({"a.py": A + "more = 1\n"})
    world.panel.once("bob", "review", refusal(403, "No."))
    assert job(pull).code == 1
    pull.push({"a.py": module("a")})
    assert (job(pull).code, github.reviews.resolved) == (0, {1, 2})


def test_a_rerun_reviews_anew_if_the_store_has_lost_what_the_run_read(pull, world):
    on_the_same_store = *JOB, "--repo", "true"
    assert not world.cli(*on_the_same_store).json["degraded"]
    world.sql("DELETE FROM texts WHERE hash = ?", text_hash(A))
    again = world.cli(*on_the_same_store)
    assert (again.code, again.json["degraded"]) == (3, False)
    assert sorted(call.model for call in world.calls(stage="review")) == ["ada"] * 2 + ["bob"] * 2


def lose_the_diff_and_push(pull):
    pull.world.sql("DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%diff --git a/a.py%'")
    shutil.rmtree(pull.world.path / "state")
    pull.push({"b.py": "b = 1\n"})


def test_a_job_reviews_in_full_if_the_store_and_the_state_have_lost_the_diff(pull, world):
    world.cli(*JOB)
    lose_the_diff_and_push(pull)
    again = world.cli(*JOB)
    assert (again.code, again.json["degraded"], len(world.calls(stage="review"))) == (3, False, 4)


def test_a_denial_holds_in_that_full_review(pull, github, world):
    world.cli(*JOB)
    for thread in threads(github).values():
        github.reviews.reply(thread, "/council deny", "lead")
    lose_the_diff_and_push(pull)
    again = world.cli(*JOB)
    assert (again.code, again.json["undelivered"], len(world.calls(stage="review"))) == (0, [], 4)


def test_a_denial_that_has_lapsed_does_not_come_back_after_a_prune(pull, github, world):
    world.panel.usual = lambda sent: bug_hunters(sent).replace('BUG * 2"', 'BUG"')  # its quote
    world.cli(*JOB)
    for thread in threads(github).values():
        github.reviews.reply(thread, "/council deny", "lead")
    assert world.cli(*JOB).code == 0
    pull.push({"a.py": A.replace("a_30 = BUG", "a_30 = BUG * 2")})
    assert world.cli(*JOB).code == 3
    assert world.cli("prune", "--older-than", "0s", "--json").json["runs"]
    pull.push({"b.py": "b = 1\n"})
    assert world.cli(*JOB).code == 3


def test_an_earlier_run_that_lost_a_text_keeps_no_receipt_from_being_saved(pull, world):
    world.cli(*JOB)
    lose_the_diff_and_push(pull)
    held(world, "chief", "chair")
    process = world.spawn(*JOB)
    wait_for(lambda: saved_receipts(world) == 4)
    wait_for(lambda: len(world.calls("chief")) == 2)
    process.kill()
    world.finish(process)
    assert job(pull).calls == [("chief", "chair")]


@pytest.mark.parametrize("is_mended", [True, False])
def test_only_a_last_save_that_failed_is_told_of(pull, world, monkeypatch, is_mended):
    (obstacle := world.path / "state/texts").parent.mkdir()
    obstacle.touch()
    save, tries = Memory.save, []

    def counted(*arguments):
        if tries and is_mended and obstacle.is_file():
            obstacle.unlink()
        tries.append(arguments)
        save(*arguments)

    monkeypatch.setattr(Memory, "save", counted)
    told = world.cli(*JOB).json["undelivered"]
    assert len(tries) > 1 and saved_receipts(world) == 5 * is_mended
    assert told == ([] if is_mended else ["The state could not be kept: File exists."])


def test_with_its_state_lost_a_denial_is_read_from_its_thread_again(pull, github, world):
    job(pull)
    for thread in threads(github).values():
        github.reviews.reply(thread, "/council deny", "lead")
    shutil.rmtree(world.path / "state")
    result = job(pull)
    assert (result.code, len(result.calls), github.reviews.count) == (0, 5, 1)


def test_a_comment_goes_only_where_github_takes_one_and_stays_inert(pull, github):
    pull.push({"b.py": "@someone = BUG\n", "c.py": "c_1 = BUG\n"})
    github.reviews.refused_paths.add("c.py")
    result = job(pull, "--name", "Council")
    assert "422" in result.json["undelivered"][0] and len(github.reviews.comments) == 3
    (loud,) = (c["body"] for c in github.reviews.comments if c["path"] == "b.py")
    assert "```diff" in loud and "suggestion" not in loud and "@someone" not in loud


def test_the_teams_file_outranks_the_actions_and_brings_the_rules(pull, world):
    pull.commit({"AGENTS.md": "Use tabs.\n"})
    team = 'models = ["p/dee", "p/eve"]\nchair = "p/chief"\nsplit = true\npart_size = 2\n'
    for files, models in (({}, {"ada", "bob"}), ({".council.toml": team}, {"dee", "eve"})):
        event = (path := world.path / "event.json").read_text()
        base = event.split('"sha": "')[1][:40]
        path.write_text(event.replace(base, pull.commit(files)))
        pull.push({"b.py": module(f"b{len(files)}")})
        assert {model for model, _ in job(pull).calls} == {*models, "chief"}
        assert ("Use tabs." in world.calls()[-1].prompt) == bool(files)


@pytest.mark.parametrize("same_store", [False, True])
def test_an_older_commits_job_changes_nothing_that_is_remembered(pull, github, world, same_store):
    pull.push({"a.py": module("a")})
    job(pull, same_store=same_store)
    old = (event := world.path / "event.json").read_text()
    pull.push({"a.py": A} | dict.fromkeys(["b.py", "c.py"] * same_store, "x = 1\n"))
    job(pull, same_store=same_store)
    new = event.read_text()
    event.write_text(old)
    assert job(pull, same_store=same_store).code == 0
    assert not same_store or job(pull, same_store=True).calls == []
    event.write_text(new)
    again = job(pull, same_store=same_store)
    assert (again.code, again.calls, github.reviews.resolved) == (3, [], set())


def test_a_commit_never_gets_the_verdict_of_a_run_that_its_state_does_not_know(pull, github, world):
    job(pull)
    buggy, before = github.head, (event := world.path / "event.json").read_text()
    shutil.copytree(world.path / "state", world.path / "cached")
    pull.push({"a.py": module("a")})
    world.panel.once("chief", "chair", refusal(403, "No."))
    assert job(pull, same_store=True).json["degraded"]
    shutil.rmtree(world.path / "state")  # its cache was never saved, and a force-push goes back
    (world.path / "cached").rename(world.path / "state")
    github.head = buggy
    event.write_text(before)
    assert job(pull, same_store=True).code == 3


def test_a_command_that_names_no_finding_is_told_so_once(pull, github):
    job(pull)
    github.comment("/council deny Z9 a slip", "lead")
    assert ["names no finding" in job(pull).err for _ in range(2)] == [True, False]


def test_the_repositorys_file_cannot_seat_the_runners_agent(pull, world):
    event = (path := world.path / "event.json").read_text()
    base = pull.commit({".council.toml": 'chair = "codex/any"\n'})
    path.write_text(event.replace(event.split('"sha": "')[1][:40], base))
    pull.push({"b.py": module("b")})
    result = job(pull)
    assert (result.calls, result.json["error"]["code"]) == ([], "BAD_CONFIG")


@pytest.mark.parametrize("mishap", ["unposted", "older state"])
def test_an_id_means_what_the_comment_showed(pull, github, world, mishap):
    job(pull)
    shutil.copytree(world.path / "state", world.path / "cached")
    pull.push({"b.py": "b_1 = BUG\n"})
    if mishap == "unposted":
        github.fail("PATCH issues/comments/1", 403, "No.")
    job(pull, "--name", "Council")
    if mishap == "older state":
        shutil.rmtree(world.path / "state")
        (world.path / "cached").rename(world.path / "state")
    github.comment("/council deny A1", "lead")
    job(pull)
    dismissed = [name for name, top in threads(github).items() if "**Dismissed" in top["body"]]
    assert dismissed == ["a_10" if mishap == "unposted" else "b_1"]


def test_a_denial_counts_for_one_of_two_checks(pull, github, world):
    def both():
        return [job(pull, "--name", name, "--state", name) for name in ("Style", "Style two")]

    both()
    github.comment("/council deny A1 A2", "lead")
    time.sleep(1)  # GitHub dates a comment to the second
    for result in both():
        assert result.code == 3 and "could be for another check's A1" in result.err
    github.comment("/council deny style two R1A1, R1A2 Meant.", "lead")
    results = both()
    assert [(r.code, "/council command" in r.err) for r in results] == [(3, False), (0, False)]
    github.comment("/council reopen R1A1", "lead")
    assert [result.code for result in both()] == [3, 3]


def test_a_pass_is_not_clean_while_the_replies_cannot_be_read(pull, github):
    job(pull)
    github.comment("/council deny A1 A2", "lead")
    assert job(pull).json["conclusion"] == "success"
    github.fail("GET pulls/7/comments", 403, "No.")
    unread = job(pull, "--gate-only").json
    assert unread["conclusion"] == "neutral" and "replies not read" in unread["title"]


def test_a_misspelt_id_or_one_that_the_comment_had_no_room_for_is_told_of(
    pull, github, monkeypatch
):
    monkeypatch.setattr(summary_comment, "_MOST_IDS", 1)
    job(pull)
    github.comment("/council deny A1 A2 Z9", "lead")
    result = job(pull)
    dismissed = [name for name, top in threads(github).items() if "**Dismissed" in top["body"]]
    assert dismissed == ["a_10"] and "also names A2, Z9, which" in result.err
