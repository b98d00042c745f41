"""What a workflow must know of encrypted payloads."""

import json

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from council.schemas.errors import Exit, Problem
from council.schemas.events import RunTerminal

ENCRYPTED = b"binary/council-encrypted"
FOR_PARENT = "council-for-parent"
"""Marks the one payload that stays plain: the result for a parent, which has no key."""
BAD_INPUT = "BadInput"
"""The one failure that stays plain. It has fixed words, for a parent that may have no key."""
_DISCREET = "discreet"
NOT_ENCRYPTED = "The run is encrypted, and this worker's store is not."
LACKS_CODEC = "The run is under a payload codec, and the worker that took it has none."
_KNOWN = (b"binary/null", b"binary/plain", b"binary/protobuf", b"json/plain", b"json/protobuf")


def is_under_users_codec(payload: Payload) -> bool:
    return payload.metadata.get("encoding") not in (*_KNOWN, ENCRYPTED)


def is_encrypted(payload: Payload) -> bool:
    return payload.metadata.get("encoding") == ENCRYPTED


def for_parent(run_id: str, end: RunTerminal | Problem) -> RawValue:
    problem = end if isinstance(end, Problem) else end.error
    result: dict[str, object] = {"status": "failed", "exitCode": Exit.FAILED}
    if isinstance(end, RunTerminal):
        result = end.model_dump(include={"status", "exit_code", "verdict"})
    if problem:
        discreet = f"{problem.code}: see `council status {run_id}`."
        result["error"] = {"code": problem.code, "message": problem.message, _DISCREET: discreet}
    metadata = {"encoding": b"json/plain", FOR_PARENT: b"1"}
    return RawValue(Payload(metadata=metadata, data=json.dumps(result).encode()))


def without_quotes(payload: Payload) -> Payload:
    """Of an error it keeps only the code, since the message may quote a provider. The codec calls
    this, because a workflow cannot know whether its store has been encrypted since it began."""
    result = json.loads(payload.data)
    if error := result.get("error"):
        result["error"] = {"code": error["code"], "message": error[_DISCREET]}
    return Payload(metadata=payload.metadata, data=json.dumps(result).encode())
