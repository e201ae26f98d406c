# Prometheus rules for a job named "forebay". docs/runbook.md says what to do about each.
groups:
  - name: forebay
    rules:
      - alert: ForebayDown
        expr: up{job="forebay"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer: the relay, or the link to it, is down"

      - alert: ForebayLostEvents
        expr: increase(forebay_lost_events_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} has a new loss record; see `forebay wal ls`"

      - alert: ForebayLostUnknownNumber
        expr: increase(forebay_losses_of_unknown_size_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} may have lost an unknown number of events; see `forebay wal ls`"

      - alert: ForebayMostEventsBad
        expr: forebay_most_events_are_bad == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Most events of source {{ $labels.source }} become dead letters; see `forebay deadletter ls`"

      - alert: ForebayBlocked
        expr: forebay_hop_state{state="blocked"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The hop {{ $labels.hop }} needs a person; see `forebay status`"

      - alert: ForebayLogFull
        expr: forebay_hop_state{hop="log", state="waiting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The log is full or cannot be written, so intake is paused"

      - alert: ForebayLogFillingUp
        expr: predict_linear(forebay_room_bytes[1h], 12 * 3600) < 0 and forebay_pending_age_seconds > 1800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} will fill its part of the log within 12 hours"

      - alert: ForebayBacklogOld
        expr: forebay_pending_age_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} has events that have waited for over an hour"

      - alert: ForebayHopDown
        expr: forebay_hop_state{hop=~"source|lakebase", state="waiting"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The hop {{ $labels.hop }} has been out of reach for an hour"

      - alert: ForebayDeadLetters
        expr: forebay_dead_letters > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} has dead letters; see `forebay deadletter ls`"
