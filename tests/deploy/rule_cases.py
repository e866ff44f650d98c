"""What each alert rule must and must not fire on. Series have a sample every 15 s."""

from typing import NamedTuple

ON, OFF = "1x400", "0x400"
HEALTHY = {
    "redis_up": ON,
    "workers": ON,
    'asset_info{A, group="pumps", site="north"}': ON,
    "muted{A}": OFF,
    "shadow{A}": OFF,
    "episodes_total{A}": "6x400",
    "past_episodes_total{A}": OFF,
    "last_seen_timestamp_seconds{A}": "0+15x400",
    "allowed_silence_seconds{A}": "300x400",
}


class Case(NamedTuple):
    story: str
    at: str
    series: dict  # over HEALTHY; `A` stands for the asset's label
    summary: str | None = None  # None if the rule must stay quiet
    beside: str | None = None  # the summary of a second alert, for episode 8
    assigned: dict | None = None  # episode 7's


def episode(kind, severity="warning", sensors="flow", acknowledged="false"):
    return (
        f'episode{{A, kind="{kind}", severity="{severity}", sensors="{sensors}", '
        f'acknowledged="{acknowledged}", episode="7"}}'
    )


def paging(number=7, severity="warning", sensors="flow"):
    return (
        f'paging_episode{{A, group="pumps", site="north", episode="{number}", '
        f'severity="{severity}", sensors="{sensors}"}}'
    )


def others(*last_seen):
    return {
        f'{name}{{asset="other-{number}"}}': values
        for number, seen in enumerate(last_seen)
        for name, values in {
            "asset_info": ON,
            "last_seen_timestamp_seconds": seen,
            "allowed_silence_seconds": "300x400",
        }.items()
    }


def ending(series, after):
    """The same series, but gone after some samples."""
    return {name: values.replace("x400", f"x{after} stale") for name, values in series.items()}


MUTED, SHADOW = {"muted{A}": ON}, {"shadow{A}": ON}
LATE, BEHIND = {'unwatched{A, cause="late"}': ON}, {'clock_fault{A, fault="behind"}': ON}
OPEN = {episode("open"): "7x400", paging(): "7x400", "episodes_total{A}": "7x400"}
CRITICAL = {paging(severity="critical"): "7x400"}
EIGHTH = {paging(8, sensors="current"): "_x20 8x400", "episodes_total{A}": "7x19 8x400"}
SEVENTH = {"episodes_total{A}": "6x19 7x400"}  # at 5m
BRIEF = SEVENTH | {episode("closed"): "_x20 7x400"}
PAST = SEVENTH | {episode("past"): "_x20 7x400", "past_episodes_total{A}": "0x19 1x400"}
OUTAGE = ending(HEALTHY | OPEN, 8) | {"redis_up": "1x8 0x400"}
DRIFT = {'drifting_sensors{A, sensors="flow"}': ON}
SILENT = {"last_seen_timestamp_seconds{A}": OFF}
STUCK = {'faulty_sensors{A, fault="stuck", sensors="flow"}': ON}
MISSING = {'faulty_sensors{A, fault="missing", sensors="flow"}': ON}
MISCALIBRATED = {"calibration_holding{A}": OFF, "small_p_ratio{A}": "0.08x400"}
DUE = {"refit_due{A}": ON, "model_timestamp_seconds{A}": OFF}
USED = {'redis_memory_used_bytes{node="a"}': "90x400"}
LIMIT = 'redis_memory_limit_bytes{node="a"}'
WORK = {"owner": "Shift B", "work_order": "WO-17", "failure_code": ""}
ASSIGNED = {'episode_assignment{A, episode="7", owner="Shift B", work_order="WO-17"}': ON}
ABNORMAL = "ASSET is behaving abnormally: flow"
SECOND = "ASSET is behaving abnormally: current"
WAS_ABNORMAL = "Delayed readings show a past episode on ASSET: flow"
WAITING = "ASSET has long been waiting for a new model"
COMMON = {'common_cause{A, sensor="flow", direction="up", episode="7"}': "3x400"}
COMMON_DRIFT = {'common_cause{A, sensor="flow", direction="up"}': "3x400"}
SHARED = "flow has moved on most of pumps, so the cause is common: ASSET"
NEAR = "ASSET is as little as 12 days from its limit for flow"
EARLIEST = 'days_to_limit{A, sensor="flow", estimate="earliest"}'

CASES = {
    "TailchainCommonCause": [
        Case("most of the group", "1m", OPEN | COMMON, SHARED),
        Case("held in an outage", "30m", OUTAGE | ending(COMMON, 8), SHARED),
        Case("alone", "1m", OPEN),
        Case("acknowledged", "1m", COMMON),
        Case("the others only drift", "1m", OPEN | COMMON_DRIFT),
        Case("critical", "1m", CRITICAL | COMMON),
    ],
    "TailchainCommonCauseCritical": [
        Case("critical", "1m", CRITICAL | COMMON, SHARED),
        Case("a warning", "1m", OPEN | COMMON),
    ],
    "TailchainCommonDrift": [
        Case("most of the group", "11m", COMMON_DRIFT, SHARED.replace("moved", "drifted")),
        Case("told as a page", "11m", COMMON),
        Case("in shadow mode", "11m", COMMON_DRIFT | SHADOW),
    ],
    "TailchainLimitNear": [
        Case("near", "2m", {EARLIEST: "12x400"}, NEAR),
        Case("reached", "2m", {EARLIEST: OFF}, "ASSET is at its limit for flow"),
        Case("far", "2m", {EARLIEST: "45x400"}),
        Case("muted", "2m", {EARLIEST: "12x400"} | MUTED),
    ],
    "TailchainAlarm": [
        Case("an open episode", "0m", OPEN, ABNORMAL),
        Case("one of two is assigned", "6m", OPEN | EIGHTH | ASSIGNED, ABNORMAL, SECOND, WORK),
        Case("that in an outage", "30m", OUTAGE | ending(ASSIGNED, 8), ABNORMAL, assigned=WORK),
        Case("one that does not page", "2m", {episode("open"): "7x400"}),
        Case("another opens beside it", "6m", OPEN | EIGHTH, ABNORMAL, SECOND),
        Case(
            "both held in an outage",
            "30m",
            ending(HEALTHY | OPEN | EIGHTH, 30) | {"redis_up": "1x30 0x400"},
            ABNORMAL,
            SECOND,
        ),
        Case(
            "a second sensor joins",
            "5m",
            OPEN
            | {
                paging(): "7x9 stale",
                paging(sensors="flow, current"): "_x10 7x400",
            },
            f"{ABNORMAL}, current",
        ),
        Case("opened and closed between scrapes", "5m45s", BRIEF, ABNORMAL),
        Case("a minute after that", "6m15s", BRIEF),
        Case("that in shadow mode", "5m15s", BRIEF | SHADOW),
        Case("that while muted", "5m15s", BRIEF | MUTED),
        Case(
            "that acknowledged",
            "5m15s",
            SEVENTH | {episode("closed", acknowledged="true"): "_x20 7x400"},
        ),
        Case(
            "opened and closed while not scraped",
            "20m15s",
            {"episodes_total{A}": "6x4 stale _x74 7x9", episode("closed"): "_x80 7x9"},
            ABNORMAL,
        ),
        Case("closed before the first scrape", "15s", {episode("closed"): "6x400"}),
        Case("found in a backlog", "5m15s", PAST),
        Case("held while Redis is down", "30m", OUTAGE, ABNORMAL),
        Case("held while the API is down", "30m", ending(HEALTHY | OPEN, 8), ABNORMAL),
        Case("the asset is deleted", "2m30s", OUTAGE | {"redis_up": ON}),
    ],
    "TailchainAlarmCritical": [
        Case("a critical episode", "1m", CRITICAL, "ASSET is far from normal: flow"),
        Case(
            "one between scrapes",
            "5m15s",
            SEVENTH | {episode("closed", "critical"): "_x20 7x400"},
            "ASSET is far from normal: flow",
        ),
        Case("a warning beside it", "6m", CRITICAL | EIGHTH, "ASSET is far from normal: flow"),
        Case("a warning", "1m", OPEN),
    ],
    "TailchainPastEpisode": [
        Case("found in a backlog", "14m", PAST, WAS_ABNORMAL),
        Case(
            "in a new asset's first upload",
            "21m",
            {episode("past"): "_x80 7x9", "past_episodes_total{A}": "_x80 1x9"},
            WAS_ABNORMAL,
        ),
        Case("long ago", "16m", PAST),
        Case(
            "before the first scrape",
            "1m",
            {episode("past"): "7x400", "past_episodes_total{A}": ON},
        ),
        Case("in shadow mode", "6m", PAST | SHADOW),
        Case("a live episode", "6m", BRIEF),
    ],
    "TailchainDrift": [
        Case("lasting drift", "16m", DRIFT, "ASSET has drifted from its baseline: flow"),
        Case("passing drift", "16m", ending(DRIFT, 20)),
        Case("in shadow mode", "16m", DRIFT | SHADOW),
    ],
    "TailchainAssetSilent": [
        Case("silent too long", "10m", SILENT, "ASSET has sent nothing for 10m 0s"),
        Case("in a tunnel", "50m", SILENT | {"allowed_silence_seconds{A}": "3600x400"}),
        Case("muted", "10m", SILENT | MUTED),
        Case("sending", "10m", {}),
    ],
    "TailchainSensorStuck": [
        Case("stuck", "6m", STUCK, "ASSET has sensors that no longer change: flow"),
        Case("missing", "6m", MISSING),
    ],
    "TailchainSensorMissing": [
        Case("missing", "6m", MISSING, "ASSET has sensors with no value: flow"),
        Case("for a moment", "6m", ending(MISSING, 4)),
    ],
    "TailchainAssetUnwatched": [
        Case("only late readings", "11m", LATE, "A fault on ASSET could go unseen: late"),
        Case("an upload", "11m", ending(LATE, 20)),
        Case("muted", "11m", LATE | MUTED),
        Case("silent since", "20m", LATE | {"last_seen_timestamp_seconds{A}": OFF}),
        Case("stopped in an episode", "11m", {'unwatched{A, cause="stopped"}': ON}),
    ],
    "TailchainClockWrong": [
        Case("behind", "6m", BEHIND, "ASSET has a sender whose clock is wrong: behind"),
        Case("for a moment", "6m", ending(BEHIND, 4)),
    ],
    "TailchainCalibrationNotHolding": [
        Case(
            "too many small p-values",
            "61m",
            MISCALIBRATED,
            "ASSET has 8% of its readings under p = 0.01, where 1% is promised",
        ),
        Case("holding", "61m", MISCALIBRATED | {"calibration_holding{A}": ON}),
    ],
    "TailchainModelStale": [
        Case("due and not fitted", "31m", DUE, WAITING),
        Case("no first model", "16m", {"refit_due{A}": ON}, WAITING),
        Case("old but not due", "31m", DUE | {"refit_due{A}": OFF}),
        Case("often due, often fitted", "31m", DUE | {"model_timestamp_seconds{A}": "0+15x400"}),
        Case("no worker", "31m", DUE | {"workers": OFF}),
    ],
    "TailchainInputRejected": [
        Case("just now", "3m", {"rejected_total{A}": "0x4 3x400"}, "Input for ASSET was rejected"),
        Case("long ago", "3m", {"rejected_total{A}": "3x400"}),
    ],
    "TailchainAssetDamaged": [
        Case(
            "damaged",
            "2m",
            {"asset_damaged{A}": ON},
            "ASSET is not being watched: its stored state cannot be read",
        ),
        Case("sound", "2m", {}),
    ],
    "TailchainApiDown": [
        Case(
            "no replica answers",
            "4m",
            ending(HEALTHY, 4),
            "No asset is being watched: Prometheus can scrape no Tailchain API",
        ),
        Case("a restart", "4m", {"redis_up": "1x4 stale _x3 1x400"}),
        Case("Redis is down", "4m", OUTAGE),
    ],
    "TailchainRedisDown": [
        Case("down", "4m", OUTAGE, "No asset is being watched: Tailchain cannot reach Redis"),
        Case("a restart", "2m", {"redis_up": "1x4 0 0 1x400"}),
    ],
    "TailchainWorkerDown": [
        Case(
            "none",
            "3m",
            {"workers": OFF},
            "Models are not being refitted: no Tailchain worker is running",
        ),
        Case("one of two", "5m", {"workers": "2x4 1x400"}),
    ],
    "TailchainRedisNearlyFull": [
        Case(
            "nearly full",
            "6m",
            USED | {LIMIT: "100x400"},
            "Tailchain's Redis has used 90% of its memory limit",
        ),
        Case("half full", "6m", USED | {LIMIT: "180x400"}),
        Case("no limit", "6m", USED | {LIMIT: OFF}),
    ],
    "TailchainFleetSilent": [
        Case(
            "two of three, before any one's own notice",
            "6m45s",
            SILENT | others(OFF, "0+15x400"),
            "Most of the fleet has gone silent: 2 assets",
        ),
        Case("two of four", "10m", SILENT | others(OFF, "0+15x400", "0+15x400")),
        Case("the only asset", "10m", SILENT),
    ],
    "TailchainStrayInputRejected": [
        Case(
            "just now",
            "3m",
            {"unattributed_rejected_total": "0x4 3x400"},
            "Tailchain rejected input that named no existing asset",
        ),
        Case("long ago", "3m", {"unattributed_rejected_total": "3x400"}),
    ],
}
