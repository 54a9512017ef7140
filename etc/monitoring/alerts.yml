# Prometheus alert rules. They expect the monitor to be scraped under the job name "iogate".
groups:
  - name: iogate
    rules:
      - alert: IogateMonitorDown
        # The second half is for MetricsFile, which is still served when the monitor is gone.
        expr: up{job="iogate"} == 0 or time() - iogate_monitor_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "iogate monitor is down, so every SE is on its fallback budget"
      - alert: IogateSnapshotNotWritten
        expr: iogate_snapshot_written == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "iogate monitor cannot write to StateDir; is the disk full?"
      - alert: IogateGateSilent
        expr: iogate_gate_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gate is not reporting; is slurmctld running with iogate's plugins?"
      - alert: IogateGateProblem
        expr: iogate_gate_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gate has a problem; iogate status names it"
      - alert: IogateSourceFailing
        expr: iogate_source_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A source of {{ $labels.resource }} is failing; iogate check says why"
      - alert: IogateOverloaded
        # Full transfer slots keep the load at High on purpose.
        expr: >
          iogate_state{state="overloaded"} == 1
          unless ignoring (state) (iogate_load < 1.1 * iogate_load_high and iogate_transfer_slots_held > 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} has been overloaded for an hour"
      - alert: IogateSlow
        # A mean, so that a slowdown that comes in waves counts too.
        expr: avg_over_time(iogate_slowdown[5m]) >= 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.resource }} is {{ $value | printf "%.0f" }} times slower than usual
            for {{ $labels.work }}
      - alert: IogateHeavyUser
        # A user with a few streams is more likely a victim than a cause.
        expr: >-
          (iogate_user_streams > 4) > ignoring (user) group_left iogate_measured_streams / 2
          and ignoring (user, work) (
            avg_over_time(iogate_slowdown[5m]) >= 3
            or avg_over_time(iogate_load[5m]) >= 2 * iogate_load_high
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.resource }} is overloaded, and {{ $labels.user }} has most of the cluster's
            streams on it
      - alert: IogateNothingStarts
        # Nothing is meant to start on a closed SE.
        expr: >-
          iogate_jobs_held > 0 and iogate_jobs_running == 0
          and increase(iogate_jobs_started_total[30m]) == 0
          unless ignoring (state) iogate_state{state="closed"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs are held for {{ $labels.resource }}, and none runs or starts"
      - alert: IogateStillClosed
        expr: iogate_state{state="closed"} == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} has been closed for a day; iogate override says why"
      - alert: IogatePrestageFailing
        expr: >-
          increase(iogate_prestage_failed_total[30m])
          > increase(iogate_prestage_succeeded_total[30m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "PrestageCommand fails for most files on {{ $labels.resource }}"
