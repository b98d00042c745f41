"""How a store keeps what it holds: as it is, or encrypted (see `encryption`)."""

from council.store.database import StoreUnavailable

KEY_VARIABLE = "COUNCIL_STORE_KEY"
KEY_BYTES = 32
SEALED = "~"
"""Opens an encrypted value in a column of text."""


class Damaged(ValueError):
    """These bytes are not what was sealed for this place."""


class KeyRefused(StoreUnavailable):
    """Like any store that cannot be used, it makes a run wait, and loses it nothing."""

    def __init__(self, message: str, hint: str) -> None:
        super(StoreUnavailable, self).__init__("STORE_KEY", message, hint)

    @classmethod
    def changed(cls) -> "KeyRefused":
        return cls(
            "The store has been encrypted, or given a new key, since this process opened it.",
            f"Start it again with the store's key in {KEY_VARIABLE}.",
        )


class Cipher:
    """This one changes nothing. A `place` names where a value is kept, and it opens only there."""

    generation = 0
    """Counts the keys that the store has had."""

    def seal(self, data: bytes, place: str) -> bytes:
        return data

    def is_outdated_for(self, data: bytes) -> bool:
        """Whether this says that it was sealed under a later key."""
        return False

    def open(self, data: bytes, place: str) -> bytes:
        return data

    def seal_text(self, text: str, place: str) -> str:
        return text

    def open_text(self, text: str, place: str) -> str:
        return text

    def event_name(self, event_id: str) -> str:
        """An id's start still gives its name's start."""
        return event_id

    def name_of(self, value: str) -> str:
        """For what is looked up by equality: a text's hash, a lease's attempt, or a tag."""
        return value

    def value_of(self, name: str) -> str:
        return name


PLAIN = Cipher()
