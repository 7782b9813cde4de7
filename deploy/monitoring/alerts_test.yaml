rule_files: [alerts.yaml]
evaluation_interval: 30s
tests:
  - name: the first lost match alerts, and stops doing so
    interval: 1m
    input_series:
      - {series: 'rally_results_total{instance="a", reason="lost"}', values: "_x5 1x30"}
      - {series: 'rally_results_total{instance="a", reason="finished"}', values: "0+5x35"}
    alert_rule_test:
      - {alertname: RallyMatchesLost, eval_time: 4m}
      - alertname: RallyMatchesLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Matches ended because their owner and standby both went away.}
      - {alertname: RallyMatchesLost, eval_time: 25m}

  - name: only the node with late ticks alerts
    interval: 1m
    input_series:
      - {series: 'rally_ticks_late_total{instance="a"}', values: "0+1x15"}
      - {series: 'rally_tick_lateness_seconds_count{instance="a"}', values: "0+1000x15"}
      - {series: 'rally_ticks_late_total{instance="b"}', values: "0+100x15"}
      - {series: 'rally_tick_lateness_seconds_count{instance="b"}', values: "0+1000x15"}
    alert_rule_test:
      - alertname: RallyTicksLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: Over 1% of the ticks on b start late for their tick rate.}

  - name: lasting drops by the kernel alert, and junk does not
    interval: 1m
    input_series:
      - {series: 'rally_drops_total{instance="a", reason="junk"}', values: "0+500x15"}
      - {series: 'rally_drops_total{instance="a", reason="receive_buffer_full"}', values: "0+1x15"}
      - {series: 'rally_packets_received_total{instance="a"}', values: "0+1000x15"}
      - {series: 'rally_drops_total{instance="b", reason="receive_buffer_full"}', values: "0+10x15"}
      - {series: 'rally_packets_received_total{instance="b"}', values: "0+1000x15"}
    alert_rule_test:
      - alertname: RallyPacketsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: The kernel drops over 0.5% of the datagrams for b.}

  - name: a node that is overloaded on and off alerts, and one that was so once does not
    interval: 1m
    input_series:
      - {series: 'rally_overloaded{instance="a"}', values: "0x6 1 0x5"}
      - {series: 'rally_overloaded{instance="b"}', values: "0 0 1 1 1 0 1 1 1 0 1 1"}
    alert_rule_test:
      - alertname: RallyNodeOverloaded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "b is overloaded, and refuses new matches."}

  - name: one crash is routine however many matches move, and three are not
    interval: 15s
    input_series:
      - {series: 'rally_failover_duration_seconds_count{instance="a"}', values: "0x9 200x39 201x19 202x20"}
    alert_rule_test:
      - {alertname: RallyFrequentFailovers, eval_time: 10m}
      - alertname: RallyFrequentFailovers
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Matches failed over in three or more of the last 30 minutes.}

  - name: a match that is briefly without a standby does not alert
    interval: 30s
    input_series:
      - {series: 'rally_matches_unprotected{instance="a"}', values: "0 4 0 0 2x10"}
    alert_rule_test:
      - {alertname: RallyMatchesUnprotected, eval_time: 3m}
      - alertname: RallyMatchesUnprotected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 2 matches have no standby.}

  - name: a match that kills its node alerts once, though every node counts it
    interval: 1m
    input_series:
      - {series: 'rally_game_fatal_faults_total{instance="a"}', values: "0x4 1x20"}
      - {series: 'rally_game_fatal_faults_total{instance="b"}', values: "0x4 1x20"}
    alert_rule_test:
      - {alertname: RallyGameKilledNode, eval_time: 4m}
      - alertname: RallyGameKilledNode
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A match killed its node, and was ended."}
      - {alertname: RallyGameKilledNode, eval_time: 20m}
