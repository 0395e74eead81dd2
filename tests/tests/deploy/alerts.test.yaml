# For `promtool test rules`. Each case asks which alerts are firing, through the ALERTS series. Time starts at 0.
rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pair, of which one is restarting, raises nothing
    interval: 1m
    input_series:
      - {series: 'pupca_ready{job="pupca", instance="a"}', values: 1x70}
      - {series: 'pupca_ready{job="pupca", instance="b"}', values: 0x70}
      - {series: 'pupca_requests_total{job="pupca", status="404"}', values: 0+9x70}
      - {series: 'pupca_requests_total{job="pupca", status="503"}', values: 3x70}
      - {series: 'pupca_replica_lag_seconds{job="pupca"}', values: 1x70}
      - {series: 'pupca_ca_expiry_timestamp_seconds{job="pupca", depth="0"}', values: 40000000x70}
      - {series: 'pupca_crl_expiry_timestamp_seconds{job="pupca", depth="0"}', values: 3000000x70}
      - {series: 'pupca_rollback_verdicts{job="pupca", verdict="unsafe"}', values: 0x70}
      - {series: 'pupca_rollback_verdicts{job="pupca", verdict="unverified"}', values: 50x70}
      - {series: 'pupca_legacy_view_age_seconds{job="pupca"}', values: 300x70}
      - {series: 'pupca_nodes{job="pupca", state="signed"}', values: 900x70}
      - {series: 'pupca_nodes{job="pupca", state="requested"}', values: 0x60 1x9}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 70m, exp_samples: []}

  - name: no ready pod, or no pod, is an outage after five minutes
    interval: 1m
    input_series:
      - {series: 'pupca_ready{job="pupca"}', values: 1 0x9 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - &down
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{alertname="PupcaDown"}', value: 1}]
      - {<<: *down, eval_time: 30m}

  - name: each fault raises its own alert, once for all replicas
    interval: 1m
    input_series:
      - {series: 'pupca_ready{job="pupca"}', values: 1x70}
      - {series: 'pupca_requests_total{job="pupca", status="503"}', values: 0+1x70}
      - {series: 'pupca_replica_lag_seconds{job="pupca", instance="b"}', values: 0+60x70}
      - {series: 'pupca_ca_expiry_timestamp_seconds{job="pupca", depth="0"}', values: 20000000x70}
      - {series: 'pupca_ca_expiry_timestamp_seconds{job="pupca", depth="1"}', values: 1000000x70}
      - {series: 'pupca_crl_expiry_timestamp_seconds{job="pupca", depth="1"}', values: 1000000x70}
      - {series: 'pupca_rollback_verdicts{job="pupca", instance="a", verdict="unsafe"}', values: 2x70}
      - {series: 'pupca_rollback_verdicts{job="pupca", instance="b", verdict="unsafe"}', values: 2x70}
      - {series: 'pupca_legacy_view_age_seconds{job="pupca"}', values: 90000x70}
      - {series: 'pupca_nodes{job="pupca", state="requested"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, depth) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="PupcaServerErrors"}', value: 1}
          - {labels: '{alertname="PupcaReplicaBehind"}', value: 1}
          - {labels: '{alertname="PupcaCaExpiring", depth="0"}', value: 1}
          - {labels: '{alertname="PupcaCaExpiring", depth="1"}', value: 1}
          - {labels: '{alertname="PupcaCaExpiringSoon", depth="1"}', value: 1}
          - {labels: '{alertname="PupcaCrlExpiring", depth="1"}', value: 1}
          - {labels: '{alertname="PupcaRollbackUnsafe"}', value: 1}
          - {labels: '{alertname="PupcaLegacyViewStale"}', value: 1}
          - {labels: '{alertname="PupcaRequestsWaiting"}', value: 1}
    alert_rule_test:
      - alertname: PupcaRollbackUnsafe
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: pupca, severity: warning}
            exp_annotations:
              summary: 2 nodes would be stranded by a rollback
              description: "`pupca rollback-check` gives each one's reason and fix."
