"""Preflight alone, for a dry run on a client that holds no keys."""

from temporalio import workflow

from council.schemas.steps import Bench, Preflight
from council.workflows import activity_calls


@workflow.defn(name=activity_calls.PREVIEW)
class PreviewWorkflow:
    @workflow.run
    async def run(self, job: Preflight) -> Bench:
        bench: Bench = await activity_calls.start(
            job.request, activity_calls.PREFLIGHT, job, Bench, "preflight"
        )
        return bench
