import { jobs } from "./metrics.js";

const LIMIT_MS = 60_000;

export async function runJob(job, handler) {
  const signal = AbortSignal.timeout(LIMIT_MS);
  try {
    await handler(job.payload, signal);
  } catch (error) {
    const outcome = signal.aborted ? "timeout" : "error";
    jobs.inc({ kind: job.kind, outcome });
    console.error(`job ${job.id} (${job.kind}): ${outcome}`, error);
    return job.retryLater();
  }
  jobs.inc({ kind: job.kind, outcome: "done" });
  return job.finish();
}
