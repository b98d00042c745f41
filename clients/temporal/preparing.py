"""Stores a run's material from an activity, so that only hashes enter the workflow's history."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from temporalio import activity
from temporalio.exceptions import ApplicationError

from council.clients.api.council import Council
from council.clients.api.requests import check_same, refuse_chat, store_new
from council.clients.api.submitting import submission_of
from council.clients.orders import Order
from council.clients.temporal.child import PreparedCouncil, as_payload
from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.worker.codec import seal_payload
from council.workflows.activity_calls import queue_of, workflow_name

_PASSING = ("STORE_UNAVAILABLE", "PROVIDER_FAILED")


async def prepare(order: Order, env: Mapping[str, str] | None) -> PreparedCouncil:
    order = replace(order, run_id=order.run_id or _id_of_activity(), write_folder=False)
    try:
        async with Council(env) as council:
            request, cipher = await _store(council, order), council.session.store.cipher
    except CouncilError as error:
        if not activity.in_activity():
            raise
        # By default Temporal would try a refused order again for ever.
        final = error.code not in _PASSING
        raise ApplicationError(str(error), type=error.code, non_retryable=final) from None
    text = request.model_dump_json()
    if cipher.generation:  # it passes through the parent's history
        text = b64encode(seal_payload(cipher, as_payload(text)).SerializeToString()).decode()
    return PreparedCouncil(
        run_id=request.run_id,
        workflow_type=workflow_name(request),
        task_queue=queue_of(request),
        store_id=request.store_id,
        request=text,
    )


async def _store(council: Council, order: Order) -> Request:
    session, carrier = council.session, dict[str, str]()
    submission = refuse_chat(await submission_of(session, order))
    TraceContextTextMapPropagator().inject(carrier)
    parent = carrier.get("traceparent", submission.request.traceparent)
    changes: dict[str, object] = {"queue": session.settings.task_queue, "traceparent": parent}
    changes["namespace"] = activity.info().namespace if activity.in_activity() else None
    request = submission.request.model_copy(update=changes)
    await asyncio.to_thread(store_new, session, replace(submission, request=request))
    stored = (await council.attach(request.run_id)).request
    check_same(session, stored, request)
    return stored


def _id_of_activity() -> str | None:
    """The same for each attempt of an activity, so that a second one stores no second run."""
    if not activity.in_activity():
        return None
    info = activity.info()
    return text_hash(f"{info.workflow_run_id}/{info.activity_id}")[:10]
