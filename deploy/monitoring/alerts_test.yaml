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
    interval: 1m
    input_series:
      - {series: 'rally_failover_duration_seconds_count{instance="a"}', values: "0x2 200x9 201x4 202x5"}
      - {series: 'rally_failover_duration_seconds_count{instance="b"}', values: "0x2 150x20"}
    alert_rule_test:
      - {alertname: RallyFrequentFailovers, eval_time: 10m}
      - alertname: RallyFrequentFailovers
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Matches failed over in three or more of the last 30 minutes.}

  - name: a match that is briefly without a standby does not alert
    interval: 1m
    input_series:
      - {series: 'rally_matches_unprotected{instance="a"}', values: "0 4 0 2x10"}
    alert_rule_test:
      - {alertname: RallyMatchesUnprotected, eval_time: 4m}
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

  - name: a lasting loss of etcd alerts
    interval: 1m
    input_series:
      - {series: 'rally_etcd_up{instance="a"}', values: "1 1 0x5"}
    alert_rule_test:
      - {alertname: RallyEtcdUnreachable, eval_time: 2m}
      - alertname: RallyEtcdUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach etcd. Its matches play on, but cannot fail over."}

  - name: a member that stays silent alerts, unless all of etcd is down
    interval: 1m
    input_series:
      - {series: 'rally_etcd_silent_endpoints{instance="a"}', values: "0 1 1 0 1x10"}
      - {series: 'rally_etcd_up{instance="a"}', values: "1x14"}
      - {series: 'rally_etcd_silent_endpoints{instance="b"}', values: "3x14"}
      - {series: 'rally_etcd_up{instance="b"}', values: "0x14"}
    alert_rule_test:
      - {alertname: RallyEtcdMemberSilent, eval_time: 3m}
      - alertname: RallyEtcdMemberSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a gets no answer from a member of etcd."}

  - name: a wrong password alerts, and a quick change of it does not
    interval: 1m
    input_series:
      - {series: 'rally_etcd_logins_refused_total{instance="a"}', values: "0 0 2x7 22+20x6"}
    alert_rule_test:
      - {alertname: RallyEtcdLoginsRefused, eval_time: 3m}
      - {alertname: RallyEtcdLoginsRefused, eval_time: 4m}
      - {alertname: RallyEtcdLoginsRefused, eval_time: 5m}
      - alertname: RallyEtcdLoginsRefused
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "etcd refuses the password of a."}

  - name: a login a minute is routine, and ten are not
    interval: 1m
    input_series:
      - {series: 'rally_etcd_logins_total{instance="a"}', values: "1+1x10 21+10x10"}
    alert_rule_test:
      - {alertname: RallyEtcdLoginsFrequent, eval_time: 10m}
      - alertname: RallyEtcdLoginsFrequent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a logs in to etcd over three times a minute."}

  - name: a shared etcd alerts
    interval: 1m
    input_series:
      - {series: 'rally_etcd_shared{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyEtcdShared, eval_time: 1m}
      - alertname: RallyEtcdShared
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Rally is set to compact an etcd that has other users, or that does not let it."}

  - name: a full etcd alerts at once, and until it has space
    interval: 1m
    input_series:
      - {series: 'rally_etcd_full{instance="a"}', values: "0 0 1 1 0"}
    alert_rule_test:
      - {alertname: RallyEtcdFull, eval_time: 1m}
      - {alertname: RallyEtcdFull, eval_time: 4m}
      - alertname: RallyEtcdFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "etcd is full. Matches play on, but none can start, fail over or store its result."}

  - name: a restore alerts for half an hour
    interval: 1m
    input_series:
      - {series: 'rally_etcd_restores_total{instance="a"}', values: "0 0 1x40"}
    alert_rule_test:
      - {alertname: RallyEtcdRestored, eval_time: 1m}
      - {alertname: RallyEtcdRestored, eval_time: 40m}
      - alertname: RallyEtcdRestored
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "etcd was restored or replaced. Results may be lost, and cursors from before are refused."}

  - name: matches that stay held alert
    interval: 1m
    input_series:
      - {series: 'rally_etcd_held_matches{instance="a"}', values: "0 9 0 2x5"}
    alert_rule_test:
      - {alertname: RallyMatchesHeld, eval_time: 1m30s}
      - alertname: RallyMatchesHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Matches cannot move or end until more nodes have reached the restored etcd."}

  - name: refusals that go on alert, and one burst does not
    interval: 1m
    input_series:
      - {series: 'rally_matches_refused_total{instance="a"}', values: "0 0 50x7 51+1x6"}
    alert_rule_test:
      - {alertname: RallyMatchesRefused, eval_time: 4m}
      - {alertname: RallyMatchesRefused, eval_time: 5m}
      - {alertname: RallyMatchesRefused, eval_time: 6m}
      - alertname: RallyMatchesRefused
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The cluster is refusing new matches for want of room."}

  - name: slow replication alerts
    interval: 1m
    input_series:
      - {series: 'rally_replication_lag_seconds_bucket{instance="a", le="0.1"}', values: "0+900x15"}
      - {series: 'rally_replication_lag_seconds_bucket{instance="a", le="0.25"}', values: "0+1000x15"}
      - {series: 'rally_replication_lag_seconds_bucket{instance="a", le="+Inf"}', values: "0+1000x15"}
    alert_rule_test:
      - {alertname: RallyReplicationSlow, eval_time: 4m}
      - alertname: RallyReplicationSlow
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Events on a wait over 100 ms for the standby."}

  - name: missed inputs alert
    interval: 1m
    input_series:
      - {series: 'rally_inputs_missed_total{instance="a"}', values: "0+100x15"}
      - {series: 'rally_inputs_expected_total{instance="a"}', values: "0+1000x15"}
    alert_rule_test:
      - {alertname: RallyInputsMissed, eval_time: 9m}
      - alertname: RallyInputsMissed
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Over 5% of the inputs on a miss their tick."}

  - name: a panic alerts
    interval: 1m
    input_series:
      - {series: 'rally_game_panics_total{instance="a"}', values: "0 0 1x15"}
    alert_rule_test:
      - {alertname: RallyGamePanics, eval_time: 1m}
      - {alertname: RallyGamePanics, eval_time: 15m}
      - alertname: RallyGamePanics
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A game panicked, and its tick was rolled back."}

  - name: a hung step alerts
    interval: 1m
    input_series:
      - {series: 'rally_hung_steps{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyGameHung, eval_time: 1m}
      - alertname: RallyGameHung
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A game step never returned on a, which needs a restart."}

  - name: a divergence alerts
    interval: 1m
    input_series:
      - {series: 'rally_divergences_total{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyGameDiverged, eval_time: 1m}
      - alertname: RallyGameDiverged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A game gave a different state when its log was run again."}

  - name: a failed recording alerts
    interval: 1m
    input_series:
      - {series: 'rally_replay_errors_total{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyReplaysFailing, eval_time: 1m}
      - alertname: RallyReplaysFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Replays are not being recorded."}

  - name: checkpoints that stay unstored alert, and a moment of that does not
    interval: 1m
    input_series:
      - {series: 'rally_matches_unstored{instance="a"}', values: "0 3 0 3 3 3"}
    alert_rule_test:
      - {alertname: RallyCheckpointsNotStored, eval_time: 1m}
      - alertname: RallyCheckpointsNotStored
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Matches on a cannot store their checkpoints, so they cannot park."}

  - name: storage that keeps failing alerts, and one error does not
    interval: 1m
    input_series:
      - {series: 'rally_storage_errors_total{instance="a",operation="read"}', values: "0 1 1 1 1 1 1 1 2 3 4 5 6 7"}
    alert_rule_test:
      - {alertname: RallyStorageFailing, eval_time: 6m}
      - alertname: RallyStorageFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Storage keeps failing requests."}

  - name: a match that cannot be woken alerts
    interval: 1m
    input_series:
      - {series: 'rally_wake_failures_total{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyMatchCannotWake, eval_time: 1m}
      - alertname: RallyMatchCannotWake
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A parked match cannot be woken, and is kept."}

  - name: a match that went back alerts
    interval: 1m
    input_series:
      - {series: 'rally_rewinds_total{instance="a"}', values: "0 0 1 1"}
    alert_rule_test:
      - {alertname: RallyMatchWentBack, eval_time: 1m}
      - alertname: RallyMatchWentBack
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A match went back to a stored checkpoint."}
