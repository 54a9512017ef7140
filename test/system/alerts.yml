# For "promtool test rules". Each rule has a case that fires and one that must not.
rule_files: [../../etc/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="iogate",instance="a"}', values: 1x9 0x20}
      - {series: 'up{job="other",instance="a"}', values: 0x30}
      - {series: 'iogate_monitor_timestamp_seconds{instance="b"}', values: 0+60x14 840x15}
      - {series: iogate_snapshot_written, values: 1 0 0 1x6 0x20}
      - {series: iogate_gate_up, values: 0x7 1x1 0x20}
      - {series: iogate_gate_problem, values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: IogateMonitorDown}
      - eval_time: 26m
        alertname: IogateMonitorDown
        exp_alerts:
          - exp_labels: {severity: critical, job: iogate, instance: a}
            exp_annotations: &down
              summary: iogate monitor is down, so every SE is on its fallback budget
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: *down
      - {eval_time: 9m, alertname: IogateSnapshotNotWritten}
      - eval_time: 20m
        alertname: IogateSnapshotNotWritten
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: iogate monitor cannot write to StateDir; is the disk full?
      - {eval_time: 15m, alertname: IogateGateSilent}
      - eval_time: 25m
        alertname: IogateGateSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The gate is not reporting; is slurmctld running with iogate's plugins?
      - {eval_time: 9m, alertname: IogateGateProblem}
      - eval_time: 20m
        alertname: IogateGateProblem
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The gate has a problem; iogate status names it}

  # Only se1 is in trouble.
  - interval: 1m
    input_series:
      - {series: 'iogate_source_up{resource="se1"}', values: 0x90}
      - {series: 'iogate_source_up{resource="se2"}', values: 0x70 1 0x18}
      - {series: 'iogate_state{resource="se1",state="overloaded"}', values: 1x90}
      - {series: 'iogate_state{resource="se2",state="overloaded"}', values: 1x40 0 1x48}
      - {series: 'iogate_state{resource="se3",state="normal"}', values: 1x90}
      - {series: 'iogate_jobs_held{resource="se1"}', values: 5x90}
      - {series: 'iogate_jobs_held{resource="se2"}', values: 5x90}
      - {series: 'iogate_jobs_held{resource="se3"}', values: 5x90}
      - {series: 'iogate_jobs_running{resource="se1"}', values: 0x90}
      - {series: 'iogate_jobs_running{resource="se2"}', values: 0x90}
      - {series: 'iogate_jobs_running{resource="se3"}', values: 8x90}
      - {series: 'iogate_jobs_started_total{resource="se1"}', values: 7x90}
      - {series: 'iogate_jobs_started_total{resource="se2"}', values: 7+1x90}
      - {series: 'iogate_jobs_started_total{resource="se3"}', values: 7x90}
      - {series: 'iogate_state{resource="se4",state="overloaded"}', values: 1x90}
      - {series: 'iogate_load{resource="se4"}', values: 1x90}
      - {series: 'iogate_load_high{resource="se4"}', values: 1x90}
      - {series: 'iogate_transfer_slots_held{resource="se4"}', values: 8x90}
      - {series: 'iogate_prestage_failed_total{resource="se1"}', values: 0+3x90}
      - {series: 'iogate_prestage_failed_total{resource="se2"}', values: 0+1x90}
      - {series: 'iogate_prestage_succeeded_total{resource="se1"}', values: 0+1x90}
      - {series: 'iogate_prestage_succeeded_total{resource="se2"}', values: 0+3x90}
    alert_rule_test:
      - eval_time: 75m
        alertname: IogateSourceFailing
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1}
            exp_annotations: {summary: A source of se1 is failing; iogate check says why}
      - eval_time: 75m
        alertname: IogateOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1, state: overloaded}
            exp_annotations: {summary: se1 has been overloaded for an hour}
      - eval_time: 75m
        alertname: IogateNothingStarts
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1}
            exp_annotations: {summary: "Jobs are held for se1, and none runs or starts"}
      - eval_time: 75m
        alertname: IogatePrestageFailing
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1}
            exp_annotations: {summary: PrestageCommand fails for most files on se1}
  - interval: 1m
    input_series:
      - {series: 'iogate_state{resource="se1",state="closed"}', values: 1x1500}
      - {series: 'iogate_state{resource="se2",state="closed"}', values: 0x1500}
      - {series: 'iogate_jobs_held{resource="se1"}', values: 5x90}
      - {series: 'iogate_jobs_held{resource="se2"}', values: 5x90}
      - {series: 'iogate_jobs_running{resource="se1"}', values: 0x90}
      - {series: 'iogate_jobs_running{resource="se2"}', values: 0x90}
      - {series: 'iogate_jobs_started_total{resource="se1"}', values: 7x90}
      - {series: 'iogate_jobs_started_total{resource="se2"}', values: 7x90}
    alert_rule_test:
      - eval_time: 75m
        alertname: IogateNothingStarts
        exp_alerts:
          - exp_labels: {severity: warning, resource: se2}
            exp_annotations: {summary: "Jobs are held for se2, and none runs or starts"}
      - eval_time: 23h
        alertname: IogateStillClosed
      - eval_time: 1450m
        alertname: IogateStillClosed
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1, state: closed}
            exp_annotations: {summary: se1 has been closed for a day; iogate override says why}

  # se1 is slow in waves, and se2 has a high load. se3 is slow only for a moment.
  - interval: 1m
    input_series:
      - {series: 'iogate_slowdown{resource="se1",work="data"}', values: 1x30}
      - series: 'iogate_slowdown{resource="se1",work="metadata"}'
        values: 1x9 11 1 11 1 11 1 11 1 11 1 11 1 11 1 11 1 6 6 6 6 6 6
      - {series: 'iogate_slowdown{resource="se3",work="data"}', values: 1x23 9x2 1x4}
      - {series: 'iogate_slowdown{resource="se4",work="data"}', values: 4x31}
      - {series: 'iogate_load{resource="se2"}', values: 5x31}
      - {series: 'iogate_load_high{resource="se2"}', values: 1x31}
      - {series: 'iogate_measured_streams{resource="se1"}', values: 50x31}
      - {series: 'iogate_measured_streams{resource="se2"}', values: 50x31}
      - {series: 'iogate_measured_streams{resource="se3"}', values: 50x31}
      - {series: 'iogate_measured_streams{resource="se4"}', values: 2x31}
      - {series: 'iogate_user_streams{resource="se1",user="ann"}', values: 40x31}
      - {series: 'iogate_user_streams{resource="se1",user="bo"}', values: 10x31}
      - {series: 'iogate_user_streams{resource="se2",user="cy"}', values: 30x31}
      - {series: 'iogate_user_streams{resource="se3",user="ann"}', values: 50x31}
      - {series: 'iogate_user_streams{resource="se4",user="bo"}', values: 2x31}
    alert_rule_test:
      - {eval_time: 9m, alertname: IogateSlow}
      - eval_time: 31m
        alertname: IogateSlow
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1, work: metadata}
            exp_annotations: {summary: se1 is 6 times slower than usual for metadata}
          - exp_labels: {severity: warning, resource: se4, work: data}
            exp_annotations: {summary: se4 is 4 times slower than usual for data}
      - eval_time: 31m
        alertname: IogateHeavyUser
        exp_alerts:
          - exp_labels: {severity: warning, resource: se1, user: ann}
            exp_annotations:
              summary: se1 is overloaded, and ann has most of the cluster's streams on it
          - exp_labels: {severity: warning, resource: se2, user: cy}
            exp_annotations:
              summary: se2 is overloaded, and cy has most of the cluster's streams on it
