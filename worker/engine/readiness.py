"""Asks a newly started server whether it really serves. Only a cold start imports this."""

import asyncio
from datetime import timedelta

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.service import ConnectConfig, RPCError, RPCStatusCode, ServiceClient

from council.worker.engine.server import NEW_NAMESPACE_REFRESH_SECONDS

NAMESPACE = "default"
RETENTION = timedelta(days=400)
_PROBE = "council-readiness"
_TIMEOUT = timedelta(seconds=5)


async def obstacle(address: str) -> str | None:
    """Why the server cannot take a run yet, or None once it can."""
    try:
        client = await ServiceClient.connect(ConnectConfig(address))
        await _raise_retention(client)
        await _reach_history(client)
        await client.workflow_service.describe_task_queue(
            api.DescribeTaskQueueRequest(
                namespace=NAMESPACE,
                task_queue=TaskQueue(name=_PROBE),
                task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
            ),
            timeout=_TIMEOUT,
        )
    except (RPCError, RuntimeError) as error:  # a failed connection is a RuntimeError
        return str(error)
    return None


async def _raise_retention(client: ServiceClient) -> None:
    namespace = await client.workflow_service.describe_namespace(
        api.DescribeNamespaceRequest(namespace=NAMESPACE), timeout=_TIMEOUT
    )
    if namespace.config.workflow_execution_retention_ttl.ToTimedelta() < RETENTION:
        request = api.UpdateNamespaceRequest(namespace=NAMESPACE)
        request.config.workflow_execution_retention_ttl.FromTimedelta(RETENTION)
        await client.workflow_service.update_namespace(request, timeout=_TIMEOUT)
        # A run that closed before the server's cache caught up would be kept for only a day.
        await asyncio.sleep(NEW_NAMESPACE_REFRESH_SECONDS)


async def _reach_history(client: ServiceClient) -> None:
    """This also loads the history shard, and so sets overdue timers going."""
    request = api.DescribeWorkflowExecutionRequest(
        namespace=NAMESPACE, execution=WorkflowExecution(workflow_id=_PROBE)
    )
    try:
        await client.workflow_service.describe_workflow_execution(request, timeout=_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
