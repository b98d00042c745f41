groups:
  - name: worker
    rules:
      - alert: JobsFailing
        expr: sum(rate(worker_jobs_total{outcome="failed"}[10m])) > 0.1
        for: 10m
        labels:
          severity: page
      - alert: WorkerDown
        expr: absent(up{job="worker"} == 1)
        for: 5m
        labels:
          severity: page
