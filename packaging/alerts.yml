# Example rules for `pgflt metrics`. The thresholds are places to start; set them for your services.
# Sums keep `textfile`, since two files may count the same faults. A command to paste quotes its
# cgroup, whose name may hold a backslash or worse; "other" and "" are no cgroup, and get -a.
groups:
  - name: pgflt
    rules:
      - alert: PageFaultStall
        expr: sum by (instance, textfile, cgroup) (rate(pgflt_stall_seconds_sum[5m])) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} spends {{ $value | humanizeDuration }} of each second in page faults'
          next: >-
            pgflt report
            {{ if match "^/" $labels.cgroup }}-G '{{ reReplaceAll "'" "'\\''" $labels.cgroup }}'{{ else }}-a{{ end }}
            --for 10s

      # Far below PageFaultStall's threshold, as these waits fall on a few requests. Reading files
      # and filling huge pages are a program's own work, and nothing can be done about "unknown".
      - alert: PageFaultsHeldUp
        expr: |
          sum by (instance, textfile, cgroup, cause)
            (rate(pgflt_cause_stall_seconds_total{cause!~"disk|huge-page|unknown"}[5m])) > 0.02
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} loses {{ $value | humanizeDuration }} of each second in page faults to {{ $labels.cause }}'
          next: >-
            pgflt report
            {{ if match "^/" $labels.cgroup }}-G '{{ reReplaceAll "'" "'\\''" $labels.cgroup }}'{{ else }}-a{{ end }}
            --for 10s --filter "cause == {{ $labels.cause }}"

      - alert: MajorPageFaults
        expr: sum by (instance, textfile, cgroup) (rate(pgflt_faults_total{type="major"}[5m])) > 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} takes {{ $value | humanize }} major faults a second'
          next: >-
            pgflt report
            {{ if match "^/" $labels.cgroup }}-G '{{ reReplaceAll "'" "'\\''" $labels.cgroup }}'{{ else }}-a{{ end }}
            --for 10s --filter "type == major"

      - alert: SlowPageFaults
        expr: |
          sum by (instance, textfile, cgroup) (increase(pgflt_stall_seconds_count[10m]))
            - sum by (instance, textfile, cgroup) (increase(pgflt_stall_seconds_bucket{le="0.1"}[10m])) > 10
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} had {{ $value | humanize }} faults of over 100 ms in ten minutes'
          next: >-
            pgflt trace --engine bpf
            {{ if match "^/" $labels.cgroup }}-G '{{ reReplaceAll "'" "'\\''" $labels.cgroup }}'{{ else }}-a{{ end }}
            --duration 100 --why --call-graph dwarf

      - alert: PgfltLosesFaults
        expr: rate(pgflt_lost_faults_total[5m]) > 0.01 * rate(pgflt_counted_faults_total[5m])
        for: 10m
        labels:
          severity: info
        annotations:
          summary: Over 1% of faults are missing from the metrics

      - alert: PgfltOutOfLabelSets
        expr: pgflt_label_sets >= pgflt_label_sets_limit
        for: 30m
        labels:
          severity: info
        annotations:
          summary: New cgroups and commands are counted as "other"
          next: Raise --max-label-sets, or lower --expire

      # The exporter goes on serving the last file, so counters that stand still prove nothing.
      - alert: PgfltStopped
        expr: pgflt_running == 0 or time() - pgflt_last_write_timestamp_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The page-fault metrics are no longer being written
          next: systemctl status pgflt-metrics
