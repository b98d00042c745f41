"""A chat as a transcript."""

from collections.abc import Iterator
from functools import cached_property

from council.projections.chat.turns import no_verdict_yet, turns_of
from council.projections.reports.notices import Tone
from council.projections.reports.sheet import Head, Item, Section
from council.projections.sheet_view import SheetView
from council.projections.view import Page
from council.rules.chat.history import marked
from council.rules.text.printable import plural
from council.schemas.chat import ChatReply, ChatResult, ChatTurn
from council.schemas.requests import ChatSpec


class ChatView(SheetView):
    KIND = "Chat"
    RESULT = "chat.json"
    FILES = (RESULT, "fold.md")

    @cached_property
    def turns(self) -> list[ChatTurn]:
        return turns_of(self.state, self.context.text)

    @property
    def fold(self) -> str | None:
        """The latest."""
        folds = (turn for turn in reversed(self.turns) if turn.kind == "fold")
        return next((marked(reply) for turn in folds for reply in turn.replies if reply.text), None)

    def working_papers(self) -> Iterator[Page]:
        if fold := self.fold:
            yield Page("fold.md", lambda: f"{fold}\n")

    def result(self) -> ChatResult:
        about = self.request.settings(ChatSpec).about
        return ChatResult(
            **self.opening_keys(), about=about, turns=self.turns, awaited=self.state.awaited
        )

    def head(self) -> Head:
        return Head("Chat", plural(sum(turn.kind == "ask" for turn in self.turns), "message"))

    def highlights(self) -> list[str]:
        last = [marked(reply) for turn in self.turns[-1:] for reply in turn.replies if reply.text]
        last += map(no_verdict_yet, self.state.awaited)
        return [*last, f"Go on with: council chat {self.request.run_id}"]

    def sections(self) -> list[Section]:
        turns = [
            Section(f"Turn {turn.number}", prose=turn.said, items=list(map(_item, turn.replies)))
            for turn in self.turns
        ]
        unheard = map(no_verdict_yet, self.state.awaited)
        return [*turns, *(Section("Not heard", prose=words) for words in unheard)]


def _item(reply: ChatReply) -> Item:
    badges: list[tuple[str, Tone]] = []
    if reply.cut or reply.text is None:
        badges.append(("cut off" if reply.cut else "no reply", "bad"))
    facts = [("Read", reply.reads), ("Why", reply.problem or "")]
    return Item(reply.model, badges, reply.text or "", facts)
