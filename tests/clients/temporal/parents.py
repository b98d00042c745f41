"""A user's own workflow. The SDK's sandbox imports this file."""

from datetime import timedelta

from temporalio import workflow

from council.temporal import CouncilResult, PreparedCouncil, execute_council, start_council


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, how: str) -> CouncilResult | None:
        prepared = await workflow.execute_activity(
            "prepare", result_type=PreparedCouncil, start_to_close_timeout=timedelta(minutes=1)
        )
        if how == "guess":
            return await workflow.execute_child_workflow(
                "council.review", {"files": ["plan.md"]}, task_queue=prepared.task_queue
            )
        if how == "leave":
            await start_council(prepared)
            return None
        return await execute_council(prepared)
