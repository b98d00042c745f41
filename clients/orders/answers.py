"""The orders for plain answers."""

from dataclasses import dataclass, replace

from council.clients.orders.base import Draft, Intake, Order, Sources, title_of_prompt
from council.projections.family import request_of
from council.projections.state import RunState
from council.projections.view import RunView
from council.projections.views import open_view
from council.rules.losses.leg_losses import inherited, what_was_lost
from council.rules.models.seats import bench_model, seat_models
from council.rules.models.settings import CHAIR_WORD
from council.rules.pictures import pictures_in
from council.rules.prompts import opening, render
from council.rules.steps import CHAIR
from council.rules.text.hashing import text_hash
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.events import RunStarted
from council.schemas.legs import Seat
from council.schemas.requests import AnswersSpec, ChatSpec, Options, Request, ReviewSpec
from council.schemas.verdict import DecisionEntry
from council.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Fanout(Order):
    """One prompt to several models, with no judging."""

    chair_rule = "none"

    prompt: str
    context: Sources = ()
    fold: bool = False
    """Each answer also gives a short summary."""

    def draft(self, store: Store | None, config: Config) -> Draft:
        if not self.models:
            raise CouncilError("BAD_ARGS", "No model is named.", "Name one with --models.")
        if self.chair or self.options.fallback_chair:
            raise CouncilError("BAD_ARGS", "Plain answers have no chair.", "Drop it.")
        intake = self.intake()
        material = intake.material(self.context, self.prompt)
        prefix = opening(material, council=False)
        spec = AnswersSpec(fold=self.fold)
        seats, subject = seat_models(self.models), title_of_prompt(material)
        return Draft(spec, seats, "", material, intake, opening=prefix, subject=subject)


@dataclass(frozen=True, kw_only=True)
class Ask(Fanout):
    """A second opinion from one model. It writes a folder only if `out_dir` is given."""

    usual_seats = 1

    write_folder: bool = False


@dataclass(frozen=True, kw_only=True)
class FollowUp(Order):
    """Goes on from an ended run: with its chair, or else with each model that answered."""

    chair_rule = "none"

    earlier: str
    repo: bool = False
    """It keeps any snapshot of the earlier run, and takes none."""
    prompt: str
    context: Sources = ()
    fold: bool = False
    write_folder: bool = False

    def draft(self, store: Store | None, config: Config) -> Draft:
        assert store
        view, intake = open_view(store, self.earlier), self.intake()
        request, text = view.request, view.context.text
        if isinstance(request.spec, ChatSpec):
            hint = f"Go on with `council chat {self.earlier}`."
            raise CouncilError("BAD_ARGS", f"Run {self.earlier} is a chat.", hint)
        if request.scripted or not view.state.end or view.state.end.error:
            why = (
                "was scripted" if request.scripted else f"has no result: it is {view.state.status}"
            )
            raise CouncilError(
                "BAD_ARGS", f"Run {self.earlier} {why}.", "Continue a real, finished run."
            )
        threads: dict[str, str] = {}
        seats = {}
        for leg in view.state.legs.values():
            outcome, is_chair = leg.outcome, leg.start.seat == CHAIR
            usable = outcome and (outcome.value or not is_chair) and is_chair == bool(request.chair)
            if usable and outcome and outcome.text:
                seat = outcome.model if is_chair else leg.start.seat
                threads = {} if is_chair else threads
                asked, answer = text(leg.start.prompt), text(outcome.text)
                threads[seat] = render("answers/thread", asked=asked, answer=answer)
                seats[seat] = outcome.model
        if not threads:
            raise CouncilError(
                "BAD_ARGS",
                f"Run {self.earlier} has no final answer to go on from.",
                unchanged_round_hint(store, view) or "Start afresh with `council ask`.",
            )
        if lost := what_was_lost(view.state.losses):
            intake.notes.append(inherited(f"Run {self.earlier}, which this goes on from,", lost))
        told = request.spec.decisions if isinstance(request.spec, AnswersSpec) else None
        if (news := told_decisions(store, view, intake, told)) and text_hash(news) != told:
            threads, told = {s: f"{t}\n{news}" for s, t in threads.items()}, text_hash(news)
        spec = AnswersSpec(
            fold=self.fold,
            continues=self.earlier,
            threads={seat: intake.attach(thread) for seat, thread in threads.items()},
            decisions=told,
        )
        bench = [Seat(id=seat, alias=seats[seat], position=n) for n, seat in enumerate(threads, 1)]
        material = intake.material(self.context, self.prompt, "the follow-up")
        draft = Draft(spec, bench, "", material, intake, subject=title_of_prompt(material))
        return going_on_from(view, draft)


def unchanged_round_hint(store: Store, view: RunView) -> str | None:
    """The next step, for a round that asked nobody."""
    if not (since := _stands_on(view)):
        return None
    while since and store.look(request_of, since):
        earlier = open_view(store, since)
        if earlier.state.has_own_ruling:
            return f"Nothing had changed since run {since}. Name that one."
        since = _stands_on(earlier)
    return "A round that it rests on is gone. Name an earlier one, or hold a round with --full."


def _stands_on(view: RunView) -> str | None:
    spec = view.request.spec
    if isinstance(spec, ReviewSpec) and spec.round and spec.is_unchanged and spec.round.has_ruling:
        return spec.round.since
    return None


def going_on_from(view: RunView, draft: Draft) -> Draft:
    """With an earlier run's tools, routes, evidence and pictures. New files follow its opening."""
    tools, text = view.request.tools, view.context.text
    prefix = text(view.request.opening)
    if tools and tools.evidence:
        draft.intake.attach(text(tools.evidence))
    for picture in pictures_in(prefix):
        draft.intake.attach(text(picture.hash))
    if draft.material.files:
        prefix += render("answers/added", material=draft.material) + "\n"
    return replace(draft, opening=prefix, tools=tools, earlier_routes=view.state.routes_so_far)


def following_efforts(options: Options, earlier: Request, state: RunState) -> dict[str, object]:
    """For a follow-up, in which only the chair sits, or else the seats that answered."""
    old = {
        name: level for name, level in options.efforts.items() if name in earlier.options.efforts
    }
    efforts = {name: level for name, level in options.efforts.items() if name not in old}
    if earlier.chair:
        own = old.get(CHAIR_WORD) or old.get(earlier.chair) or efforts.pop(CHAIR_WORD, None)
        return {"effort": own or options.effort, "efforts": efforts}
    for outcome in (leg.outcome for leg in state.legs.values() if leg.outcome and leg.outcome.text):
        if level := old.get(outcome.seat) or old.get(bench_model(outcome.seat)):
            efforts.setdefault(outcome.seat, level)
    return {"efforts": efforts}


def told_decisions(store: Store, view: RunView, intake: Intake, told: str | None) -> str | None:
    """Those on the run that began the conversation, as they stand today."""
    while isinstance(spec := view.request.spec, AnswersSpec) and spec.continues:
        if not store.events(spec.continues, RunStarted):
            return None  # it was removed, and what the thread says still holds
        view = open_view(store, spec.continues)
    lines = "\n".join(map(_decision, view.state.decisions.values()))
    lines = lines and intake.words(lines, "the notes on the findings")
    return render("answers/decisions", decisions=lines) if lines or told else None


def _decision(entry: DecisionEntry) -> str:
    tier = entry.tier_override
    facts = [
        entry.decision,
        "applied" * entry.applied,
        entry.duplicate_of and f"a duplicate of {entry.duplicate_of}",
        f"tier set to {tier.to}" if tier and tier.to else None,
        tier.reason if tier else None,
        entry.note and f"note: {entry.note}",
    ]
    return f"{entry.id}: {'; '.join(filter(None, facts))}"
