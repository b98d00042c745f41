"""The documents of a fan-out, a second opinion or a follow-up."""

from collections.abc import Iterator
from functools import cached_property

from council.projections.reports.notices import Tone
from council.projections.reports.sheet import Head, Item, Section
from council.projections.sheet_view import SheetView
from council.projections.view import Page
from council.rules.answers.steps import ANSWERS
from council.rules.models.seats import bench_model
from council.rules.text.printable import one_line
from council.schemas.answers import AnswersResult, Folded, SeatAnswer
from council.schemas.asks import LegOutcome
from council.schemas.requests import AnswersSpec


class AnswersView(SheetView):
    KIND = "Answers"
    RESULT = "answers.json"
    FILES = (RESULT, "answer-*.md")

    def working_papers(self) -> Iterator[Page]:
        return self.transcripts(ANSWERS, "answer-{}.md")

    def result(self) -> AnswersResult:
        return AnswersResult(
            **self.opening_keys(),
            prompt=self.context.material.prompt or "",
            continues=self.context.settings(AnswersSpec).continues,
            answers=self._answers,
        )

    def answer(self) -> str:
        texts = {each.seat: each.summary or each.text for each in self._answers if each.text}
        if len(self.request.seats) == 1:
            return "".join(filter(None, texts.values()))
        return "\n\n".join(f"## {seat}\n\n{text}" for seat, text in texts.items())

    def head(self) -> Head:
        given, asked = sum(each.text is not None for each in self._answers), len(self.request.seats)
        return Head("Answered", f"{given} of {asked}", "plain" if given == asked else "bad")

    def sections(self) -> list[Section]:
        prompt = self.context.material.prompt or ""
        return [
            Section("Prompt", prose=prompt if one_line(prompt) != self.title else ""),
            Section("Answers", items=[_item(each) for each in self._answers]),
        ]

    @cached_property
    def _answers(self) -> list[SeatAnswer]:
        """Each seat's latest."""
        latest: dict[str, LegOutcome] = {}
        for outcome in self.context.outcomes(ANSWERS):
            if outcome.text or outcome.seat not in latest:
                latest[outcome.seat] = outcome
        return [self._answer(outcome) for outcome in latest.values()]

    def _answer(self, outcome: LegOutcome) -> SeatAnswer:
        text = self.context.text(outcome.text).strip() if outcome.text else None
        folded = (
            self.context.reply(outcome, Folded) if self.context.settings(AnswersSpec).fold else None
        )
        return SeatAnswer(
            seat=outcome.seat,
            model=outcome.model,
            text=(folded.answer or folded.prose or folded.summary) if folded else text,
            summary=folded.summary if folded else None,
            cut=outcome.cut,
        )


def _item(answer: SeatAnswer) -> Item:
    badges: list[tuple[str, Tone]] = []
    if bench_model(answer.seat) != answer.model:
        badges.append((f"answered by {answer.model}", "warn"))
    if answer.text is None or answer.cut:
        badges.append(("cut off" if answer.cut else "lost", "bad"))
    return Item(answer.seat, badges, answer.text or "", [("Summary", answer.summary or "")])
