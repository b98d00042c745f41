"""Encrypts Temporal's payloads and failures with an encrypted store's cipher."""

from collections.abc import Sequence
from dataclasses import replace

from temporalio.api.common.v1 import Payload
from temporalio.api.failure.v1 import Failure
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
    PayloadConverter,
    SerializationContext,
    WithSerializationContext,
)
from temporalio.exceptions import ApplicationError

from council.schemas.errors import CouncilError
from council.store.cipher import Cipher, Damaged, KeyRefused
from council.worker.payloads import CONVERTER
from council.workflows.sealed import BAD_INPUT, ENCRYPTED, FOR_PARENT, is_encrypted, without_quotes

_PLACE = "history"


class OtherStore(CouncilError):
    def __init__(self) -> None:
        super().__init__(
            "STORE_MISMATCH",
            "Temporal holds this run under the key of another store.",
            "Give every client and worker the same COUNCIL_STORE_URL.",
        )


def converter_for(cipher: Cipher, outer: PayloadCodec | None = None) -> DataConverter:
    """`outer` is a user's own codec, which then wraps ours."""
    if not cipher.generation:
        return replace(CONVERTER, payload_codec=outer)
    return replace(
        CONVERTER, payload_codec=_Codec(cipher, outer), failure_converter_class=_Failures
    )


def seal_payload(cipher: Cipher, payload: Payload) -> Payload:
    data = cipher.seal(payload.SerializeToString(), _PLACE)
    return Payload(metadata={"encoding": ENCRYPTED}, data=data)


class _Failures(DefaultFailureConverterWithEncodedAttributes):
    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        if isinstance(exception, ApplicationError) and exception.type == BAD_INPUT:
            DefaultFailureConverter().to_failure(exception, payload_converter, failure)
        else:
            super().to_failure(exception, payload_converter, failure)


class _Codec(PayloadCodec, WithSerializationContext):
    """A plain payload is read as it is, since a run may be older than the store's key."""

    def __init__(self, cipher: Cipher, outer: PayloadCodec | None) -> None:
        self._cipher, self._outer = cipher, outer

    def with_context(self, context: SerializationContext) -> "_Codec":
        if isinstance(self._outer, WithSerializationContext):
            return _Codec(self._cipher, self._outer.with_context(context))
        return self

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        sealed = [
            without_quotes(p) if FOR_PARENT in p.metadata else seal_payload(self._cipher, p)
            for p in payloads
        ]
        return await self._outer.encode(sealed) if self._outer else sealed

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        payloads = await self._outer.decode(payloads) if self._outer else payloads
        return [self._opened(p.data) if is_encrypted(p) else p for p in payloads]

    def _opened(self, data: bytes) -> Payload:
        if self._cipher.is_outdated_for(data):
            raise KeyRefused.changed()
        try:
            return Payload.FromString(self._cipher.open(data, _PLACE))
        except Damaged:
            raise OtherStore from None
