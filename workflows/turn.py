"""One turn of a chat. Each is a workflow of its own under the chat's id, so an idle chat has none,
and no history grows with the conversation."""

from council.rules.chat.turns import TURN
from council.rules.protocols import Protocol
from council.rules.stages import Stage
from council.schemas import events as e
from council.schemas.requests import ChatSpec, Request
from council.workflows.sitting import Sitting


class TurnSitting(Sitting):
    def __init__(self, request: Request, protocol: Protocol) -> None:
        super().__init__(request, protocol)
        self._number = request.settings(ChatSpec).turn
        self._rounds[TURN] = self._number - 1

    def has_held(self, stage: Stage) -> bool:
        return False  # a later turn does not revise an earlier one

    def _record_start(self) -> None:
        when = self._journal.stamp("bench", self._number)
        self._journal.emit(e.BenchSeated(**when, routes=self._routes))

    def _record_end(self, end: e.RunTerminal) -> None:
        when = self._journal.stamp("chat", self._number, "end")
        self._journal.emit(e.TurnEnded(**when, number=self._number, error=end.error))
