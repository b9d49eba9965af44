# The settings of the Dagster instance in output/.dagster. See docs/dagster.md.
nux:
  enabled: false
telemetry:
  enabled: false

# One training run at a time; the others wait in the queue. A refresh is in no pool, so it never waits.
concurrency:
  pools:
    default_limit: 1
    granularity: run

# Runs that a sensor or schedule launched ask for a retry if their process dies.
run_retries:
  enabled: true

run_monitoring:
  enabled: true
  poll_interval_seconds: 30

run_queue:
  dequeue_interval_seconds: 2

# Sensors tick every few seconds, and most ticks find nothing.
retention:
  sensor:
    purge_after_days:
      skipped: 1
      success: 30
      failure: 7

# The terminal shows progress, not every event.
python_logs:
  python_log_level: INFO
