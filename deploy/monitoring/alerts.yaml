# Prometheus alert rules for one Rally cluster. docs/observability.md says what to do about each.
# Every rule works with a scrape each minute, so no rate has a window of under four.
groups:
  - name: rally
    rules:
      - alert: RallyMatchesLost
        # A reason's series appears at its first result, which increase() alone would miss.
        expr: |
          sum(increase(rally_results_total{reason="lost"}[10m])) > 0
          or sum(rally_results_total{reason="lost"} unless rally_results_total{reason="lost"} offset 10m) > 0
        labels: {severity: critical}
        annotations:
          summary: Matches ended because their owner and standby both went away.
      - alert: RallyEtcdUnreachable
        expr: rally_etcd_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd. Its matches play on, but cannot fail over."
      - alert: RallyEtcdMemberSilent
        expr: min_over_time(rally_etcd_silent_endpoints[4m]) > 0 and rally_etcd_up == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from a member of etcd."
      - alert: RallyEtcdLoginsRefused
        expr: rally_etcd_logins_refused_total > rally_etcd_logins_refused_total offset 2m
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "etcd refuses the password of {{ $labels.instance }}."
      - alert: RallyEtcdLoginsFrequent
        expr: increase(rally_etcd_logins_total[10m]) > 30
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} logs in to etcd over three times a minute."
      - alert: RallyEtcdShared
        expr: max(rally_etcd_shared) > 0
        labels: {severity: warning}
        annotations:
          summary: Rally is set to compact an etcd that has other users, or that does not let it.
      - alert: RallyEtcdFull
        expr: max(rally_etcd_full) > 0
        labels: {severity: critical}
        annotations:
          summary: etcd is full. Matches play on, but none can start, fail over or store its result.
      - alert: RallyEtcdRestored
        expr: max(increase(rally_etcd_restores_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: etcd was restored or replaced. Results may be lost, and cursors from before are refused.
      - alert: RallyMatchesHeld
        expr: sum(rally_etcd_held_matches) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Matches cannot move or end until more nodes have reached the restored etcd.
      - alert: RallyNodeOverloaded
        expr: avg_over_time(rally_overloaded[5m]) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is overloaded, and refuses new matches."
      - alert: RallyPacketsDropped
        expr: |
          sum by (instance) (rate(rally_drops_total{reason="receive_buffer_full"}[5m]))
          / sum by (instance) (rate(rally_packets_received_total[5m])) > 0.005
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The kernel drops over 0.5% of the datagrams for {{ $labels.instance }}."
      - alert: RallyTicksLate
        expr: sum by (instance) (rate(rally_ticks_late_total[5m])) / sum by (instance) (rate(rally_tick_lateness_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the ticks on {{ $labels.instance }} start late for their tick rate."
      - alert: RallyMatchesUnprotected
        expr: sum(rally_matches_unprotected) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} matches have no standby."
      - alert: RallyMatchesRefused
        # A rate over enough samples would outlast `for` after a single refusal.
        expr: sum(rally_matches_refused_total > rally_matches_refused_total offset 1m30s)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The cluster is refusing new matches for want of room.
      - alert: RallyFrequentFailovers
        # increase() needs two samples, and a minute may hold one.
        expr: count_over_time(count(rally_failover_duration_seconds_count > rally_failover_duration_seconds_count offset 1m)[30m:1m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Matches failed over in three or more of the last 30 minutes.
      - alert: RallyReplicationSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(rally_replication_lag_seconds_bucket[4m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events on {{ $labels.instance }} wait over 100 ms for the standby."
      - alert: RallyInputsMissed
        expr: sum by (instance) (rate(rally_inputs_missed_total[5m])) / sum by (instance) (rate(rally_inputs_expected_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the inputs on {{ $labels.instance }} miss their tick."
      - alert: RallyGamePanics
        expr: sum(increase(rally_game_panics_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A game panicked, and its tick was rolled back.
      - alert: RallyGameKilledNode
        expr: max(increase(rally_game_fatal_faults_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A match killed its node, and was ended.
      - alert: RallyGameHung
        expr: rally_hung_steps > 0
        labels: {severity: warning}
        annotations:
          summary: "A game step never returned on {{ $labels.instance }}, which needs a restart."
      - alert: RallyGameDiverged
        expr: sum(increase(rally_divergences_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A game gave a different state when its log was run again.
      - alert: RallyReplaysFailing
        expr: sum(increase(rally_replay_errors_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Replays are not being recorded.
      - alert: RallyCheckpointsNotStored
        expr: rally_matches_unstored > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Matches on {{ $labels.instance }} cannot store their checkpoints, so they cannot park."
      - alert: RallyStorageFailing
        expr: sum(increase(rally_storage_errors_total[4m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Storage keeps failing requests.
      - alert: RallyMatchCannotWake
        expr: sum(increase(rally_wake_failures_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A parked match cannot be woken, and is kept.
      - alert: RallyMatchWentBack
        expr: sum(increase(rally_rewinds_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A match went back to a stored checkpoint.
