# For `promtool test rules`. Each job is one situation; those named in no alert must stay quiet.
rule_files: [../../../deploy/monitoring/rules.yaml]
tests:
- interval: 1m
  input_series:
  - { series: 'portcullis_store_up{job="down", instance="a"}', values: 1x30 0x30 }
  - { series: 'portcullis_store_up{job="down", instance="b"}', values: 1x60 }
  - { series: 'portcullis_store_up{job="blip"}', values: 1x59 0 }
  - { series: 'portcullis_fallback_active{job="local"}', values: 0x59 1 }
  - { series: 'portcullis_fallback_active{job="blip"}', values: 0x60 }

  - { series: 'portcullis_store_memory_used{job="full", node="r:6379"}', values: 90x60 }
  - { series: 'portcullis_store_memory_limit{job="full", node="r:6379"}', values: 100x60 }
  - { series: 'portcullis_store_memory_used{job="roomy", node="r:6379"}', values: 70x60 }
  - { series: 'portcullis_store_memory_limit{job="roomy", node="r:6379"}', values: 100x60 }
  - { series: 'portcullis_store_memory_used{job="unlimited", node="r:6379"}', values: 90x60 }
  - { series: 'portcullis_store_memory_limit{job="unlimited", node="r:6379"}', values: 0x60 }

  # Ten logins a second, of which a fifth fail and one in a hundred is never reported.
  - { series: 'portcullis_decisions_total{job="busy", gate="login", reason="reserved"}', values: 0+600x60 }
  - { series: 'portcullis_decisions_total{job="busy", gate="login", reason="locked"}', values: 0+6x60 }
  - { series: 'portcullis_outcomes_total{job="busy", gate="login", outcome="success"}', values: 0+474x60 }
  - { series: 'portcullis_outcomes_total{job="busy", gate="login", outcome="failure"}', values: 0+120x60 }
  - { series: 'portcullis_unreported_attempts_total{job="busy", gate="login"}', values: 0+6x60 }
  - { series: 'portcullis_busiest_address_requests_total{job="busy"}', values: 0+30x60 }
  - { series: 'portcullis_alerts_total{job="busy", queue="mail", result="sent"}', values: 0+1x60 }
  - { series: 'portcullis_alerts_total{job="busy", queue="mail", result="failed"}', values: 0x55 3x5 }

  # Busy by day; by night one person mistypes.
  - { series: 'portcullis_decisions_total{job="night", gate="login", reason="reserved"}', values: 0+60x20 1200x29 1200+1x10 }
  - { series: 'portcullis_outcomes_total{job="night", gate="login", outcome="success"}', values: 0+60x20 1200x40 }
  - { series: 'portcullis_outcomes_total{job="night", gate="login", outcome="failure"}', values: 0x49 0+1x10 }
  - { series: 'portcullis_busiest_address_requests_total{job="night"}', values: 0x49 0+1x10 }

  - { series: 'portcullis_decisions_total{job="flood", gate="login", reason="address_limit"}', values: 0+6000x60 }
  - { series: 'portcullis_outcomes_total{job="stuffing", gate="login", outcome="failure"}', values: 0+180x60 }
  - { series: 'portcullis_outcomes_total{job="stuffing", gate="login", outcome="success"}', values: 0+60x60 }

  - { series: 'portcullis_decisions_total{job="lossy", gate="login", reason="reserved"}', values: 0+60000x60 }
  - { series: 'portcullis_outcomes_total{job="lossy", gate="login", outcome="success"}', values: 0+30000x60 }
  - { series: 'portcullis_unreported_attempts_total{job="lossy", gate="login"}', values: 0+900x60 }
  - { series: 'portcullis_decisions_total{job="no_log", gate="api", reason="reserved"}', values: 0+60x60 }
  - { series: 'portcullis_outcomes_total{job="no_log", gate="api", outcome="success"}', values: 0x60 }

  - { series: 'portcullis_decisions_total{job="changed", gate="login", reason="reserved"}', values: 0+30x60 }
  - { series: 'portcullis_outcomes_total{job="changed", gate="login", outcome="success"}', values: 0+30x30 900x30 }
  - { series: 'portcullis_outcomes_total{job="changed", gate="login", outcome="failure"}', values: 0x29 0+30x30 }

  - { series: 'portcullis_decisions_total{job="balancer", gate="login", reason="address_limit"}', values: 0+60x60 }
  - { series: 'portcullis_busiest_address_requests_total{job="balancer"}', values: 0+54x60 }

  - { series: 'portcullis_alerts_total{job="no_smtp", queue="mail", result="failed"}', values: 0+12x60 }

  promql_expr_test:
  - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - { labels: '{alertname="PortcullisStoreDown", job="down"}', value: 1 }
    - { labels: '{alertname="PortcullisOnLocalFallback", job="local"}', value: 1 }
    - { labels: '{alertname="PortcullisStoreNearlyFull", job="full"}', value: 1 }
    - { labels: '{alertname="PortcullisAttackUnderWay", job="flood"}', value: 1 }
    - { labels: '{alertname="PortcullisAttackUnderWay", job="stuffing"}', value: 1 }
    - { labels: '{alertname="PortcullisReportsMissing", job="lossy"}', value: 1 }
    - { labels: '{alertname="PortcullisReportsMissing", job="no_log"}', value: 1 }
    - { labels: '{alertname="PortcullisSuccessesVanished", job="changed"}', value: 1 }
    - { labels: '{alertname="PortcullisMostTrafficFromOneAddress", job="balancer"}', value: 1 }
    - { labels: '{alertname="PortcullisAlertsUndelivered", job="no_smtp"}', value: 1 }

  alert_rule_test:
  - alertname: PortcullisStoreNearlyFull
    eval_time: 60m
    exp_alerts:
    - exp_labels: { job: full, node: "r:6379", severity: warning }
      exp_annotations: { summary: "r:6379 is 90% full. A full store denies logins." }
