# Alerts about the service itself: see docs/alerts.md.
groups:
  - name: tailchain-service
    interval: 15s
    rules:
      # Not `up == 0`: a stopped container leaves DNS, and its target goes with it.
      - alert: TailchainApiDown
        expr: absent(tailchain_redis_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No asset is being watched: Prometheus can scrape no Tailchain API"
          dashboard: &dashboard >-
            {{ range query "tailchain:links" }}{{ .Labels.grafana }}{{ end }}/d/tailchain-service
          runbook: >-
            Run `docker compose logs api`. If the API is healthy, check Prometheus's read token.

      - alert: TailchainRedisDown
        expr: max(tailchain_redis_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No asset is being watched: Tailchain cannot reach Redis"
          dashboard: *dashboard
          runbook: Run `docker compose logs redis`, and check that its disk has room.

      - alert: TailchainWorkerDown
        expr: max(tailchain_workers) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Models are not being refitted: no Tailchain worker is running"
          dashboard: *dashboard
          runbook: Run `docker compose logs worker`. The present models still score readings.

      - alert: TailchainRedisNearlyFull
        expr: |
          max by (node) (tailchain_redis_memory_used_bytes)
          / max by (node) (tailchain_redis_memory_limit_bytes > 0) > 0.8
        for: 5m
        keep_firing_for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Tailchain's Redis has used {{ humanizePercentage $value }} of its memory limit"
          dashboard: *dashboard
          runbook: >-
            At the limit, readings are refused. Raise REDIS_MAXMEMORY, or delete retired assets.

      # Its `for` and `keep_firing_for` enclose TailchainAssetSilent's, which it inhibits.
      - alert: TailchainFleetSilent
        expr: |
          count(asset:tailchain_silent:seconds) > 1
          > count(asset:tailchain_unmuted:info) / 2
        for: 90s
        keep_firing_for: 6m
        labels: { severity: warning }
        annotations:
          summary: "Most of the fleet has gone silent: {{ $value }} assets"
          dashboard: *dashboard
          runbook: >-
            Check what the senders share: the gateway, the collector or broker, and the send token.

      - alert: TailchainStrayInputRejected
        expr: max(increase(tailchain_unattributed_rejected_total[10m])) > 0
        keep_firing_for: 15m
        labels: { severity: info }
        annotations:
          summary: Tailchain rejected input that named no existing asset
          dashboard: *dashboard
          runbook: Read the latest reasons at /v1/rejections, and correct the sender or the mapping.
