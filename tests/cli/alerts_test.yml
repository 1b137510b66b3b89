# For `promtool test rules`: each alert fires for the series just over its threshold, and no other.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pgflt_stall_seconds_sum{instance="a",cgroup="/db",command="x"}', values: 0+9x40}
      - {series: 'pgflt_stall_seconds_sum{instance="a",cgroup="/db",command="y"}', values: 0+6x40}
      - {series: 'pgflt_stall_seconds_sum{instance="a",cgroup="/web"}', values: 0+11x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/db",command="x",cause="mmap-lock"}', values: 0+0.7x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/db",command="y",cause="mmap-lock"}', values: 0+0.6x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/db",cause="memory-high"}', values: 0+1.3x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/web",cause="mmap-lock"}', values: 0+1.1x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/web",cause="reclaim"}', values: 0+1.1x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/web",cause="disk"}', values: 0+4x40}
      - {series: 'pgflt_cause_stall_seconds_total{instance="a",cgroup="/web",cause="unknown"}', values: 0+4x40}
      - {series: 'pgflt_faults_total{instance="a",cgroup="/db",type="major"}', values: 0+7200x40}
      - {series: 'pgflt_faults_total{instance="a",cgroup="/web",type="major"}', values: 0+5400x40}
      - {series: 'pgflt_faults_total{instance="a",cgroup="/web",type="minor"}', values: 0+90000x40}
      - {series: 'pgflt_stall_seconds_count{instance="a",cgroup="/db"}', values: 0+102x40}
      - {series: 'pgflt_stall_seconds_bucket{instance="a",cgroup="/db",le="0.1"}', values: 0+100x40}
      - {series: 'pgflt_stall_seconds_count{instance="a",cgroup="/web"}', values: 0+100x40}
      - {series: 'pgflt_stall_seconds_bucket{instance="a",cgroup="/web",le="0.1"}', values: 0+100x40}
      - {series: 'pgflt_counted_faults_total{instance="a"}', values: 0+1000x40}
      - {series: 'pgflt_lost_faults_total{instance="a"}', values: 0+11x40}
      - {series: 'pgflt_counted_faults_total{instance="b"}', values: 0+1000x40}
      - {series: 'pgflt_lost_faults_total{instance="b"}', values: 0+9x40}
      - {series: 'pgflt_label_sets{instance="a"}', values: 200+0x40}
      - {series: 'pgflt_label_sets_limit{instance="a"}', values: 200+0x40}
      - {series: 'pgflt_label_sets{instance="b"}', values: 199+0x40}
      - {series: 'pgflt_label_sets_limit{instance="b"}', values: 200+0x40}
      - {series: 'pgflt_running{instance="well"}', values: 1+0x40}
      - {series: 'pgflt_last_write_timestamp_seconds{instance="well"}', values: 0+60x40}
      - {series: 'pgflt_running{instance="stopped"}', values: 0+0x40}
      - {series: 'pgflt_running{instance="killed"}', values: 1+0x40}
      - {series: 'pgflt_last_write_timestamp_seconds{instance="killed"}', values: 60+0x40}
      # A file that is still written doesn't vouch for its neighbour, nor add to its figures.
      - {series: 'pgflt_running{instance="two",textfile="a"}', values: 1+0x40}
      - {series: 'pgflt_running{instance="two",textfile="b"}', values: 0+0x40}
      - {series: 'pgflt_stall_seconds_sum{instance="two",textfile="a",cgroup="/web"}', values: 0+11x40}
      - {series: 'pgflt_stall_seconds_sum{instance="two",textfile="b",cgroup="/web"}', values: 0+11x40}
    promql_expr_test:
      - expr: count by (alertname, instance, cgroup, cause) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PageFaultStall",instance="a",cgroup="/db"}', value: 1}
          - {labels: '{alertname="PageFaultsHeldUp",instance="a",cgroup="/db",cause="mmap-lock"}', value: 1}
          - {labels: '{alertname="PageFaultsHeldUp",instance="a",cgroup="/db",cause="memory-high"}', value: 1}
          - {labels: '{alertname="MajorPageFaults",instance="a",cgroup="/db"}', value: 1}
          - {labels: '{alertname="SlowPageFaults",instance="a",cgroup="/db"}', value: 1}
          - {labels: '{alertname="PgfltLosesFaults",instance="a"}', value: 1}
          - {labels: '{alertname="PgfltOutOfLabelSets",instance="a"}', value: 1}
          - {labels: '{alertname="PgfltStopped",instance="stopped"}', value: 1}
          - {labels: '{alertname="PgfltStopped",instance="killed"}', value: 1}
          - {labels: '{alertname="PgfltStopped",instance="two"}', value: 1}
