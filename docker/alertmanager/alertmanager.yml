# No one is notified until the receivers have addresses: see docs/operations.md.
receivers:
  - name: pages
    # webhook_configs: [{ url: "https://example.com/pages" }]
  - name: notices
    # webhook_configs: [{ url: "https://example.com/notices", send_resolved: false }]

route:
  # A group for each asset. The service's own alerts have no asset, so they make one group.
  receiver: pages
  group_by: [asset]
  group_wait: 10s
  group_interval: 30s # under the minute for which the briefest episode fires
  repeat_interval: 4h
  routes:
    # One for all the machines that share a cause.
    - matchers: ['alertname=~"TailchainCommonCause.*"']
      group_by: [group, sensor]

    # A group for each kind of notice, so that a site going silent is one message.
    - matchers: ['severity="info"']
      receiver: notices
      group_by: [alertname]
      group_wait: 1m
      group_interval: 5m
      repeat_interval: 24h

inhibit_rules:
  - source_matchers: ['alertname="TailchainAlarmCritical"']
    target_matchers: ['alertname="TailchainAlarm"']
    equal: [asset, episode]

  - source_matchers: ['alertname=~"TailchainCommonCause.*"']
    target_matchers: ['alertname=~"TailchainAlarm.*"']
    equal: [asset, episode]

  - source_matchers: ['alertname="TailchainCommonDrift"']
    target_matchers: ['alertname="TailchainDrift"']
    equal: [asset]

  # An outage hides all that follows from it, but never an alarm.
  - source_matchers: ['alertname=~"TailchainApiDown|TailchainRedisDown"']
    target_matchers:
      - alertname=~"Tailchain.*"
      - alertname!~"TailchainAlarm.*|TailchainCommonCause.*|TailchainApiDown|TailchainRedisDown"

  - source_matchers: ['alertname="TailchainWorkerDown"']
    target_matchers: ['alertname="TailchainModelStale"']

  - source_matchers: ['alertname="TailchainFleetSilent"']
    target_matchers: ['alertname="TailchainAssetSilent"']

  - source_matchers: ['alertname="TailchainAssetSilent"']
    target_matchers: ['alertname=~"TailchainSensor.*"']
    equal: [asset]

  - source_matchers: ['alertname="TailchainAlarm"']
    target_matchers: ['alertname=~"TailchainDrift|TailchainCommonDrift|TailchainCalibrationNotHolding"']
    equal: [asset]
