"""Our models as Temporal's payloads."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.contrib.pydantic import PydanticJSONPlainPayloadConverter
from temporalio.converter import (
    BinaryNullPayloadConverter,
    CompositePayloadConverter,
    DataConverter,
)

from council.schemas.asks import Job
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.workflows.inputs import unwrapped, wrapped
from council.workflows.sealed import is_under_users_codec


class LacksCodec(CouncilError):
    def __init__(self) -> None:
        super().__init__(
            "BAD_CONFIG",
            "What Temporal holds is under your own payload codec, which this process lacks.",
            "Only a Worker with CouncilPlugin has it. See docs/temporal.md.",
        )


class _Json(PydanticJSONPlainPayloadConverter):
    def to_payload(self, value: Any) -> Payload | None:
        payload = super().to_payload(value)
        if payload and isinstance(value, Job | Request):
            payload.data = wrapped(payload.data)
        return payload

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        """The SDK's own would build a model's validator anew for each workflow."""
        if isinstance(type_hint, type) and issubclass(type_hint, BaseModel):
            return type_hint.model_validate_json(unwrapped(payload.data))
        return super().from_payload(payload, type_hint)


class _Payloads(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), _Json())

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        if type_hints != [RawValue] and any(map(is_under_users_codec, payloads)):
            raise LacksCodec
        return super().from_payloads(payloads, type_hints)


CONVERTER = DataConverter(payload_converter_class=_Payloads)
