import { Counter } from "prom-client";

export const jobs = new Counter({
  name: "worker_jobs_total",
  help: "Jobs that have ended.",
  labelNames: ["kind", "outcome"],
});
