"""The order that opens a chat."""

from dataclasses import dataclass

from council.activities.conversations import as_text
from council.clients.orders.answers import going_on_from, told_decisions, unchanged_round_hint
from council.clients.orders.base import Draft, Intake, Order, Sources, listed
from council.inputs.material import title_of
from council.projections.review.view import ReviewView
from council.projections.view import RunView
from council.projections.views import open_view
from council.rules.chat.history import spoken
from council.rules.losses.leg_losses import inherited, what_was_lost
from council.rules.models.seats import seat_models
from council.rules.money.sizes import size_of
from council.rules.prompts import render
from council.rules.review.judged import show_claim
from council.rules.text.printable import one_line
from council.schemas.chat import Narrowing
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.messages import Message, Text
from council.schemas.requests import ChatSpec, Material, Thread
from council.store.store import Store


@dataclass(frozen=True, kw_only=True)
class NewChat(Order):
    """Give it to `Council.chat`."""

    usual_seats = 1
    chair_rule = "none"

    context: Sources = ()
    about: str | None = None
    """The id of an ended council. Its chair's brief and ruling, and its snapshot, are at hand."""
    finding: str | None = None
    """The one of that council's to talk about."""
    write_folder: bool = False

    def draft(self, store: Store | None, config: Config) -> Draft:
        if len(self.models) != 1:
            raise CouncilError("BAD_ARGS", "A chat has one model.", "Ask several with /all.")
        if self.chair or self.options.require_approval or self.options.fallbacks:
            raise CouncilError("BAD_ARGS", "A chat has no chair, approval or stand-in.", "Drop it.")
        intake, seats = self.intake(), seat_models(self.models)
        material = Material(files=intake.files(self.context) if listed(self.context) else [])
        kept = Narrowing(exclude=[*self.exclude], include=[*self.include], encoding=self.encoding)
        spec = ChatSpec(narrowing=intake.attach(kept))
        if not (self.about and store):
            opening = render("chat/opening", material=material) + "\n"
            subject = f"Chat about {title_of(material)}" if material.files else "Chat"
            return Draft(spec, seats, "", material, intake, opening=opening, subject=subject)
        view = open_view(store, self.about)
        spec = spec.model_copy(
            update={"about": self.about, "thread": self._thread(store, view, intake)}
        )
        if lost := what_was_lost(view.state.losses):
            intake.notes.append(inherited(f"Run {self.about}, which this is about,", lost))
        subject = f"Chat about {f'{self.finding} of ' * bool(self.finding)}{view.title}"
        return going_on_from(view, Draft(spec, seats, "", material, intake, subject=subject))

    def _thread(self, store: Store, view: RunView, intake: Intake) -> Thread:
        _, asked, ruling = last_word_of(store, view)
        finding = self.finding and finding_of(view, self.finding)
        told = [told_decisions(store, view, intake, None), render("chat/about", finding=finding)]
        said = Message(role="assistant", parts=[Text(text=ruling)])
        messages, last = [spoken(asked), said, spoken("\n".join(filter(None, told)) + "\n")], None
        for message in messages:
            last = intake.attach(as_text(last, message)[1])
        return Thread(history=last, size=size_of(messages))


def last_word_of(store: Store, view: RunView) -> tuple[str, str, str]:
    """`RunView.last_word` with its texts read, or why there is none."""
    request, end = view.request, view.state.end
    if request.scripted or not end:
        why = "was scripted" if request.scripted else "has not ended"
        hint = "Name a chat, or a real, ended run. `council list` shows them."
        raise CouncilError("BAD_ARGS", f"Run {request.run_id} {why}.", hint)
    if word := view.last_word:
        model, asked, ruling = word
        return model, view.context.text(asked), view.context.text(ruling)
    message = f"Run {request.run_id} has no ruling of its own to talk about."
    raise CouncilError("BAD_ARGS", message, unchanged_round_hint(store, view) or "Retry it.")


def finding_of(view: RunView, name: str) -> str:
    findings = view.tally.findings if isinstance(view, ReviewView) and view.is_tallied else []
    for finding in findings:
        if finding.id == name.partition("+")[0]:
            facts = [finding.location, finding.rationale, finding.quote]
            return "\n".join(filter(None, [show_claim(finding), *facts]))
    message = f"Run {view.request.run_id} has no finding {one_line(name, 60)!r}."
    raise CouncilError("BAD_ARGS", message, "Use the ids in its report.")
