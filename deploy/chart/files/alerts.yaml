# Prometheus rules for a scrape job named "pupca". The chart puts its own job in that name's place.
groups:
  - name: pupca
    rules:
      - alert: PupcaDown
        expr: absent(pupca_ready{job="pupca"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pupca is ready
          description: New nodes cannot enrol and revocations cannot be made. Stop moving nodes and read pupca's log.
      - alert: PupcaServerErrors
        expr: |-
          sum by (job, namespace) (rate(pupca_requests_total{job="pupca", status=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: pupca keeps failing requests
          description: Its volume, database or signer may be unavailable. pupca's log names the cause.
      - alert: PupcaReplicaBehind
        expr: pupca_replica_lag_seconds{job="pupca"} > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not following the database"
          description: It may serve an old CRL. Check its connection to PostgreSQL.
      - alert: PupcaCaExpiring
        expr: min by (job, namespace, depth) (pupca_ca_expiry_timestamp_seconds{job="pupca"}) - time() < 365 * 86400
        labels: {severity: warning}
        annotations:
          summary: The CA at depth {{ $labels.depth }} expires within a year
          description: Run `pupca ca status`. Every agent must fetch the extended certificate before that date.
      - alert: PupcaCaExpiringSoon
        expr: min by (job, namespace, depth) (pupca_ca_expiry_timestamp_seconds{job="pupca"}) - time() < 30 * 86400
        labels: {severity: critical}
        annotations:
          summary: The CA at depth {{ $labels.depth }} expires within 30 days
          description: Every agent will stop getting catalogs. Run `pupca ca status`.
      - alert: PupcaCrlExpiring
        expr: min by (job, namespace, depth) (pupca_crl_expiry_timestamp_seconds{job="pupca"}) - time() < 30 * 86400
        labels: {severity: critical}
        annotations:
          summary: The CRL at depth {{ $labels.depth }} expires within 30 days
          description: An agent whose copy has expired cannot fetch another. Run `pupca ca status`.
      - alert: PupcaRollbackUnsafe
        expr: max by (job, namespace) (pupca_rollback_verdicts{job="pupca", verdict="unsafe"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes would be stranded by a rollback"
          description: "`pupca rollback-check` gives each one's reason and fix."
      - alert: PupcaLegacyViewStale
        expr: min by (job, namespace) (pupca_legacy_view_age_seconds{job="pupca"}) > 86400
        labels: {severity: warning}
        annotations:
          summary: pupca has not heard from the legacy CA for over a day
          description: No rollback is called safe meanwhile. Run `pupca legacy status`.
      - alert: PupcaRequestsWaiting
        expr: max by (job, namespace) (pupca_nodes{job="pupca", state="requested"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} requests are waiting for an admin"
          description: "`pupca list` says why each is held."
