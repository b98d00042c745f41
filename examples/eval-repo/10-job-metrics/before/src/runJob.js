import { jobs } from "./metrics.js";

const LIMIT_MS = 60_000;

export async function runJob(job, handler) {
  const signal = AbortSignal.timeout(LIMIT_MS);
  try {
    await handler(job.payload, signal);
  } catch (error) {
    jobs.inc({ kind: job.kind, outcome: "failed" });
    console.error(`job ${job.id}`, error);
    return job.retryLater();
  }
  jobs.inc({ kind: job.kind, outcome: "done" });
  return job.finish();
}
