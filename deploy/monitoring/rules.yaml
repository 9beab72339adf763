# Prometheus alert rules. docs/monitoring.md says what to do about each; tune the thresholds to
# your traffic.
groups:
- name: portcullis
  rules:
  - alert: PortcullisStoreDown
    expr: count by (job) (portcullis_store_up == 0)
    for: 1m
    labels: { severity: critical }
    annotations:
      summary: "Replicas that cannot use their store: {{ $value }}. Their log names the cause."

  - alert: PortcullisOnLocalFallback
    expr: count by (job) (portcullis_fallback_active == 1)
    labels: { severity: critical }
    annotations:
      summary: "Replicas that count alone: {{ $value }}. Limits hold per replica, and nothing locks."

  - alert: PortcullisStoreNearlyFull
    expr: max by (job, node) (portcullis_store_memory_used / (portcullis_store_memory_limit > 0)) > 0.8
    for: 2m
    labels: { severity: warning }
    annotations:
      summary: "{{ $labels.node }} is {{ $value | humanizePercentage }} full. A full store denies logins."

  # Many denials, or a run that stays under the limits and so shows only as failures.
  - alert: PortcullisAttackUnderWay
    expr: |
      sum by (job, gate) (rate(portcullis_decisions_total{reason=~"address_limit|account_limit|locked|bad_key"}[5m])) > 5
      or
      (sum by (job, gate) (rate(portcullis_outcomes_total{outcome="failure"}[5m])) > 1)
        > sum by (job, gate) (rate(portcullis_outcomes_total{outcome="success"}[5m]))
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: "Gate {{ $labels.gate }} sees {{ $value | humanize }} denied or failed attempts a second."

  # A replica samples at most about 30 logins a second, and no API calls.
  - alert: PortcullisReportsMissing
    expr: |
      sum by (job, gate) (rate(portcullis_unreported_attempts_total[5m]))
        > 0.05 * sum by (job, gate) (clamp_max(rate(portcullis_decisions_total{reason="reserved"}[5m]), 30))
      or
      sum by (job, gate) (rate(portcullis_decisions_total{reason="reserved"}[5m])) > 0
        unless sum by (job, gate) (rate(portcullis_outcomes_total[5m])) > 0
    for: 6m
    labels: { severity: critical }
    annotations:
      summary: "Attempts at gate {{ $labels.gate }} get no report, so correct ones use up budgets too."

  - alert: PortcullisSuccessesVanished
    expr: |
      sum by (job, gate) (increase(portcullis_outcomes_total{outcome="success"}[15m])) == 0
      and sum by (job, gate) (increase(portcullis_outcomes_total{outcome="success"}[1d])) > 100
      and sum by (job, gate) (increase(portcullis_decisions_total{reason=~"reserved|trusted_device|unreadable"}[15m])) > 20
    for: 5m
    labels: { severity: critical }
    annotations:
      summary: "Attempts reach gate {{ $labels.gate }}, but none succeeds. Has the application changed?"

  - alert: PortcullisMostTrafficFromOneAddress
    expr: |
      sum by (job) (rate(portcullis_busiest_address_requests_total[10m]))
        / (sum by (job) (rate(portcullis_decisions_total[10m])) > 0.1) > 0.5
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "One address sends {{ $value | humanizePercentage }} of gated requests. Is it a load balancer?"

  - alert: PortcullisAlertsUndelivered
    expr: sum by (job, queue) (rate(portcullis_alerts_total{result=~"failed|dropped"}[10m])) > 0
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: "Deliveries from the queue {{ $labels.queue }} keep failing or being dropped."
