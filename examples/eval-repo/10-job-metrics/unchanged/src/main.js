import { queue, serveMetrics } from "@shop/platform";
import * as handlers from "@shop/jobs";
import { runJob } from "./runJob.js";

serveMetrics(9100);
for await (const job of queue.take()) {
  await runJob(job, handlers[job.kind]);
}
