# Alerts about one asset: see docs/alerts.md. Each carries the asset's group and labels.
#
# Replicas export equal series, at different moments. So every rule first reduces them to one.
# `sensors` can change while an alert lasts. It is blanked as a label, lest that notify again.
groups:
  - name: tailchain-assets
    interval: 15s
    rules:
      - record: asset:tailchain_unmuted:info
        expr: |
          topk by (asset) (1, max without (instance, job) (tailchain_asset_info))
          unless on (asset) tailchain_muted == 1

      # One series for each episode, resting or not. The value is its number.
      # A closed one counts for a minute from its opening, even if no scrape saw it open.
      # While the service is out, the last value is held: an outage resolves no alarm.
      - record: asset:tailchain_paging:episode
        expr: |
          topk by (asset, episode) (1, max without (instance, job) (tailchain_paging_episode))
          or on (asset, episode)
          asset:tailchain_unmuted:info * on (asset) group_left (episode, severity, sensors)
          topk by (asset) (1,
            tailchain_episode{kind="closed", acknowledged="false"} > on (asset) group_left () (
              max by (asset) (last_over_time(tailchain_episodes_total[1h] offset 1m))
              or min by (asset) (min_over_time(tailchain_episodes_total[1m]))
            )
            unless on (asset) tailchain_shadow == 1
          )
          or on (asset, episode)
          (asset:tailchain_paging:episode unless on () tailchain_redis_up == 1)

      # Alerts take these as annotations: as labels, each change would resolve and page anew.
      - record: asset:tailchain_assignment:info
        expr: |
          topk by (asset, episode) (1, max without (instance, job) (tailchain_episode_assignment))
          or on (asset, episode)
          (asset:tailchain_assignment:info unless on () tailchain_redis_up == 1)

      # Those that most of their group shares, on `sensor`. They are held in an outage too.
      - record: asset:tailchain_common:episode
        expr: |
          asset:tailchain_paging:episode * on (asset, episode) group_left (sensor)
          sgn(topk by (asset, episode) (1, tailchain_common_cause))
          or on (asset, episode)
          (asset:tailchain_common:episode unless on () tailchain_redis_up == 1)

      # The value is the length of the silence.
      - record: asset:tailchain_silent:seconds
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left () (
            time() - max by (asset) (tailchain_last_seen_timestamp_seconds)
            > max by (asset) (tailchain_allowed_silence_seconds)
          )

      - alert: TailchainAlarm
        expr: asset:tailchain_paging:episode
        labels:
          severity: warning
          episode: &episode '{{ printf "%.0f" $value }}'
          sensors: ""
        annotations:
          summary: "{{ $labels.asset }} is behaving abnormally: {{ $labels.sensors }}"
          dashboard: &dashboard >-
            {{ range query "tailchain:links" }}{{ .Labels.grafana }}{{ end
            }}/d/tailchain-asset?var-asset={{ urlquery $labels.asset }}
          page: &episode_page >-
            {{ range query "tailchain:links" }}{{ .Labels.page }}{{ end
            }}/#/assets/{{ urlquery $labels.asset | reReplaceAll "[+]" "%20"
            }}/episodes/{{ printf "%.0f" $value }}
          owner: &owner >-
            {{ range printf "asset:tailchain_assignment:info{asset=%q,episode='%.0f'}" $labels.asset $value
            | query }}{{ .Labels.owner }}{{ end }}
          work_order: &work_order >-
            {{ range printf "asset:tailchain_assignment:info{asset=%q,episode='%.0f'}" $labels.asset $value
            | query }}{{ .Labels.work_order }}{{ end }}
          failure_code: &failure_code >-
            {{ range printf "asset:tailchain_assignment:info{asset=%q,episode='%.0f'}" $labels.asset $value
            | query }}{{ .Labels.failure_code }}{{ end }}
          runbook: >-
            Compare the named sensors with their expected values on the episode's page.
            Then confirm it as a fault, or accept it as normal. Acknowledge it to stop the paging.

      - alert: TailchainAlarmCritical
        expr: asset:tailchain_paging:episode{severity="critical"}
        labels: { severity: critical, episode: *episode, sensors: "" }
        annotations:
          summary: "{{ $labels.asset }} is far from normal: {{ $labels.sensors }}"
          dashboard: *dashboard
          page: *episode_page
          owner: *owner
          work_order: *work_order
          failure_code: *failure_code
          runbook: >-
            Check the machine and the named sensors now.
            Acknowledge the episode once someone is on it.

      # Alertmanager sends these as one notification for the group, in place of the two above.
      - alert: TailchainCommonCause
        expr: asset:tailchain_common:episode{severity!="critical"}
        labels: { severity: warning, episode: *episode, sensors: "" }
        annotations: &common
          summary: >-
            {{ $labels.sensor }} has moved on most of {{ $labels.group }},
            so the cause is common: {{ $labels.asset }}
          dashboard: *dashboard
          page: *episode_page
          owner: *owner
          work_order: *work_order
          failure_code: *failure_code
          runbook: Look for what the machines share, such as their supply, a setpoint or the weather.

      - alert: TailchainCommonCauseCritical
        expr: asset:tailchain_common:episode{severity="critical"}
        labels: { severity: critical, episode: *episode, sensors: "" }
        annotations: *common

      # An asset that was absent from a working service has had no episode.
      - alert: TailchainPastEpisode
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensors)
          topk by (asset) (1, tailchain_episode{kind="past", acknowledged="false"})
          and on (asset) max by (asset) (tailchain_past_episodes_total) > (
            max by (asset) (last_over_time(tailchain_past_episodes_total[1h] offset 10m))
            or 0 * max by (asset) (tailchain_past_episodes_total)
              and on () tailchain_redis_up offset 10m == 1
            or min by (asset) (min_over_time(tailchain_past_episodes_total[10m]))
          )
          unless on (asset) tailchain_shadow == 1
        labels: { severity: info, episode: *episode, sensors: "" }
        annotations:
          summary: "Delayed readings show a past episode on {{ $labels.asset }}: {{ $labels.sensors }}"
          dashboard: *dashboard
          page: *episode_page
          owner: *owner
          work_order: *work_order
          failure_code: *failure_code
          runbook: >-
            It is over. Review it and any earlier ones on the asset's page,
            and plan an inspection if it looks real.

      # From here on, `keep_firing_for` stops flapping and bridges a short outage.
      - alert: TailchainDrift
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensors)
          topk by (asset) (1, tailchain_drifting_sensors)
          unless on (asset) tailchain_shadow == 1
        for: 15m
        keep_firing_for: 15m
        labels: &notice { severity: info, sensors: "" }
        annotations:
          summary: "{{ $labels.asset }} has drifted from its baseline: {{ $labels.sensors }}"
          dashboard: *dashboard
          page: &page >-
            {{ range query "tailchain:links" }}{{ .Labels.page }}{{ end
            }}/#/assets/{{ urlquery $labels.asset | reReplaceAll "[+]" "%20" }}
          runbook: >-
            Look for wear or fouling behind the named sensors, and plan an inspection.
            After a repair, record an overhaul. If the change is healthy, accept the drift.

      - alert: TailchainCommonDrift
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensors)
          topk by (asset) (1,
            label_replace(tailchain_common_cause{episode=""}, "sensors", "$1", "sensor", "(.*)")
          )
          unless on (asset) tailchain_shadow == 1
        for: 10m
        keep_firing_for: 1h
        labels: *notice
        annotations:
          summary: >-
            {{ $labels.sensors }} has drifted on most of {{ $labels.group }},
            so the cause is common: {{ $labels.asset }}
          dashboard: *dashboard
          page: *page
          runbook: Look for what the machines share. If a sensor measures it, add that to their context.

      - alert: TailchainLimitNear
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensor)
          topk by (asset) (1, tailchain_days_to_limit{estimate="earliest"} <= 30)
          unless on (asset) tailchain_shadow == 1
        for: 1m
        keep_firing_for: 1h
        labels: { severity: info }
        annotations:
          summary: >-
            {{ $labels.asset }} {{ if eq $value 0.0 }}is at{{ else }}is as little as
            {{ printf "%.0f" $value }} days from{{ end }} its limit for {{ $labels.sensor }}
          dashboard: *dashboard
          page: *page
          runbook: Read the range on the asset's Trends tab, and plan the work before its early end.

      - alert: TailchainAssetSilent
        expr: asset:tailchain_silent:seconds
        for: 2m
        keep_firing_for: 5m
        labels: *notice
        annotations:
          summary: "{{ $labels.asset }} has sent nothing for {{ humanizeDuration $value }}"
          dashboard: *dashboard
          page: *page
          runbook: >-
            Check its sender and the network. If such gaps are normal, raise its silence_seconds.

      - alert: TailchainSensorStuck
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensors)
          topk by (asset) (1, tailchain_faulty_sensors{fault="stuck"})
        for: 5m
        keep_firing_for: 15m
        labels: *notice
        annotations:
          summary: "{{ $labels.asset }} has sensors that no longer change: {{ $labels.sensors }}"
          dashboard: *dashboard
          page: *page
          runbook: Check the transmitter, and whether the sender is repeating its last good value.

      - alert: TailchainSensorMissing
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (sensors)
          topk by (asset) (1, tailchain_faulty_sensors{fault="missing"})
        for: 5m
        keep_firing_for: 15m
        labels: *notice
        annotations:
          summary: "{{ $labels.asset }} has sensors with no value: {{ $labels.sensors }}"
          dashboard: *dashboard
          page: *page
          runbook: >-
            Check the wiring and the tag's name and quality.
            If the sensor is retired, add it to the asset's ignore setting.

      # A stop is left out: its episode's own alert goes on. So is an asset that is simply silent.
      - alert: TailchainAssetUnwatched
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (cause)
          topk by (asset) (1, tailchain_unwatched{cause!~"stopped|delayed"})
          unless on (asset) asset:tailchain_silent:seconds
        for: 10m
        keep_firing_for: 15m
        labels: { severity: warning, cause: "" }
        annotations:
          summary: "A fault on {{ $labels.asset }} could go unseen: {{ $labels.cause }}"
          dashboard: *dashboard
          page: *page
          runbook: Read unwatched_reason in the asset's status, and mend what it names.

      - alert: TailchainClockWrong
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left (fault)
          topk by (asset) (1, tailchain_clock_fault)
        for: 5m
        keep_firing_for: 15m
        labels: { severity: info, fault: "" }
        annotations:
          summary: "{{ $labels.asset }} has a sender whose clock is wrong: {{ $labels.fault }}"
          dashboard: *dashboard
          page: *page
          runbook: Check the sender's clock and time zone. Faults still page meanwhile.

      - alert: TailchainCalibrationNotHolding
        expr: |
          asset:tailchain_unmuted:info * on (asset) group_left ()
          max by (asset) (tailchain_small_p_ratio)
          and on (asset) tailchain_calibration_holding == 0
          unless on (asset) tailchain_shadow == 1
        for: 1h
        keep_firing_for: 1h
        labels: *notice
        annotations:
          summary: >-
            {{ $labels.asset }} has {{ humanizePercentage $value }} of its readings
            under p = 0.01, where 1% is promised
          dashboard: *dashboard
          page: *page
          runbook: >-
            Expect more false alarms than promised.
            Send healthy history that covers the present conditions, or accept a suggested mode.

      # A quiet asset rightly keeps an old model, so age alone says nothing.
      - alert: TailchainModelStale
        expr: |
          asset:tailchain_unmuted:info
          and on (asset) tailchain_refit_due == 1
          and on () tailchain_workers > 0
          unless on (asset) time() - tailchain_model_timestamp_seconds < 900
        for: 15m
        keep_firing_for: 15m
        labels: *notice
        annotations:
          summary: "{{ $labels.asset }} has long been waiting for a new model"
          dashboard: *dashboard
          page: *page
          runbook: Read fit_error in the asset's status. If there is none, add workers.

      - alert: TailchainInputRejected
        expr: |
          asset:tailchain_unmuted:info
          and on (asset) increase(tailchain_rejected_total[10m]) > 0
        keep_firing_for: 15m
        labels: *notice
        annotations:
          summary: "Input for {{ $labels.asset }} was rejected"
          dashboard: *dashboard
          page: *page
          runbook: Read the latest reasons in the asset's status, and correct the sender.

      - alert: TailchainAssetDamaged
        expr: max by (asset) (tailchain_asset_damaged)
        for: 1m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.asset }} is not being watched: its stored state cannot be read"
          dashboard: *dashboard
          page: *page
          runbook: >-
            Read the error in the asset's status. If a newer release wrote it, upgrade.
            Otherwise delete the asset, and import an export of it or send its history again.
