"""A release that waits for a council's verdict on its notes, and then for a person.

export TEMPORAL_ADDRESS=localhost:7233
python release.py worker
python release.py start v2.1 notes.md gpt,gemini,grok opus
python release.py approve v2.1
"""

import asyncio
import sys
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.worker import Worker

from council import Options, Review
from council.temporal import CouncilPlugin, PreparedCouncil, execute_council, prepare_council

QUEUE = "releases"


@dataclass
class Release:
    version: str
    notes_path: str
    models: list[str]
    chair: str


@activity.defn
async def prepare_review(release: Release) -> PreparedCouncil:
    """The notes are read here, so they never enter a workflow's history."""
    return await prepare_council(
        Review(
            files=[release.notes_path],
            models=release.models,
            chair=release.chair,
            fail_on="rethink",
            options=Options(max_cost=3),
            tag=release.version,
        )
    )


@workflow.defn
class ReleaseWorkflow:
    def __init__(self) -> None:
        self.approved = False

    @workflow.signal
    def approve(self) -> None:
        self.approved = True

    @workflow.run
    async def run(self, release: Release) -> str:
        try:
            prepared = await workflow.execute_activity(
                prepare_review, release, start_to_close_timeout=timedelta(minutes=2)
            )
        except ActivityError as error:
            if not isinstance(error.cause, ApplicationError):
                raise
            return f"Held back: {error.cause.message}"  # such as a secret in the notes
        review = await execute_council(prepared)
        if review.exit_code != 0:  # the gate failed, or the council lost something
            why = review.error or review.verdict
            return f"Held back: run {review.run_id} is {review.status}, {why}"
        await workflow.wait_condition(lambda: self.approved)
        return f"Released {release.version}: run {review.run_id} said {review.verdict}"


async def main(command: str, *words: str) -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    if command == "worker":
        await Worker(
            client,
            task_queue=QUEUE,
            workflows=[ReleaseWorkflow],
            activities=[prepare_review],
            plugins=[CouncilPlugin()],
        ).run()
    elif command == "start":
        version, path, models, chair = words
        release = Release(version, path, models.split(","), chair)
        name = f"release-{version}"
        print(
            await client.execute_workflow(ReleaseWorkflow.run, release, id=name, task_queue=QUEUE)
        )
    else:
        await client.get_workflow_handle(f"release-{words[0]}").signal(ReleaseWorkflow.approve)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
