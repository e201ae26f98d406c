# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a short outage of Zerobus pages nobody
    interval: 1m
    input_series:
      - {series: 'up{job="forebay"}', values: 1x50}
      - {series: 'forebay_hop_state{hop="zerobus", source="a", state="waiting"}', values: 1x50}
      - {series: 'forebay_hop_state{hop="zerobus", source="a", state="blocked"}', values: 0x50}
      - {series: 'forebay_pending_age_seconds{source="a"}', values: 0+60x50}
      - {series: 'forebay_room_bytes{source="a"}', values: 9000000-1000x50}
      - {series: 'forebay_lost_events_total{source="a"}', values: 7x50}
      - {series: 'forebay_dead_letters{source="a"}', values: 0x50}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: each alert fires for its cause
    interval: 1m
    input_series:
      - {series: 'up{job="forebay", instance="b"}', values: 0x90}
      - {series: 'forebay_lost_events_total{source="a"}', values: 0x80 5x9}
      - {series: 'forebay_losses_of_unknown_size_total{source="a"}', values: 0x80 1x9}
      - {series: 'forebay_most_events_are_bad{source="a"}', values: 1x90}
      - {series: 'forebay_hop_state{hop="zerobus", source="a", state="blocked"}', values: 1x90}
      - {series: 'forebay_hop_state{hop="log", state="waiting"}', values: 1x90}
      - {series: 'forebay_hop_state{hop="lakebase", state="waiting"}', values: 1x90}
      - {series: 'forebay_room_bytes{source="a"}', values: 500000-1000x90}
      - {series: 'forebay_pending_age_seconds{source="a"}', values: 0+60x90}
      - {series: 'forebay_dead_letters{source="a"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ForebayDown"}', value: 1}
          - {labels: '{alertname="ForebayLostEvents"}', value: 1}
          - {labels: '{alertname="ForebayLostUnknownNumber"}', value: 1}
          - {labels: '{alertname="ForebayMostEventsBad"}', value: 1}
          - {labels: '{alertname="ForebayBlocked"}', value: 1}
          - {labels: '{alertname="ForebayLogFull"}', value: 1}
          - {labels: '{alertname="ForebayLogFillingUp"}', value: 1}
          - {labels: '{alertname="ForebayBacklogOld"}', value: 1}
          - {labels: '{alertname="ForebayHopDown"}', value: 1}
          - {labels: '{alertname="ForebayDeadLetters"}', value: 1}
    alert_rule_test:
      - alertname: ForebayLostEvents
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: critical, source: a}
            exp_annotations: {summary: "Source a has a new loss record; see `forebay wal ls`"}
