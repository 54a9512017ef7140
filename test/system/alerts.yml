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
