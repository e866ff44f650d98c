"""Alertmanager's routes and inhibitions, given alerts such as the rules make."""

import httpx
import pytest

from tests.deploy.programs import alert_rules, checkout
from tests.deploy.stack import alertmanager, webhook
from tests.service import eventually

RULES = alert_rules()
STORIES = {
    "Redis is down": (
        ["RedisDown", "WorkerDown", "FleetSilent", "AssetSilent a", "Drift b", "Alarm c"],
        [("pages", ["RedisDown"]), ("pages", ["Alarm c"])],
    ),
    "the collector is down": (
        ["FleetSilent", "AssetSilent a", "AssetSilent b", "SensorMissing a"],
        [("pages", ["FleetSilent"])],
    ),
    "a site is cut off": (
        ["AssetSilent a", "AssetSilent b", "SensorStuck a", "SensorStuck c"],
        [("notices", ["AssetSilent a", "AssetSilent b"]), ("notices", ["SensorStuck c"])],
    ),
    "the worker is down": (["WorkerDown", "ModelStale a"], [("pages", ["WorkerDown"])]),
    "a second fault beside a critical one": (
        ["AlarmCritical a 1", "Alarm a 1", "Alarm a 2"],
        [("pages", ["Alarm a 2", "AlarmCritical a 1"])],
    ),
    "most of a group moves, and one has a fault of its own": (
        [
            *("Alarm a 1", "Alarm b 4", "AlarmCritical b 4", "Alarm c 2", "Drift d"),
            *("CommonCause a 1", "CommonCauseCritical b 4", "CommonDrift d"),
        ],
        [
            ("pages", ["CommonCause a 1", "CommonCauseCritical b 4"]),
            ("pages", ["Alarm c 2"]),
            ("notices", ["CommonDrift d"]),
        ],
    ),
    "a machine is failing": (
        ["AlarmCritical a", "Alarm a", "Drift a", "Alarm b", "PastEpisode c"],
        [("pages", ["AlarmCritical a"]), ("pages", ["Alarm b"]), ("notices", ["PastEpisode c"])],
    ),
}


def alert(words):
    name, *about = f"Tailchain{words}".split()
    labels = {"alertname": name, "severity": RULES[name]["labels"]["severity"]}
    return {"labels": labels | dict(zip(("asset", "episode"), about, strict=False))}


def words(labels):
    parts = (labels[name] for name in ("alertname", "asset", "episode") if name in labels)
    return " ".join(parts).removeprefix("Tailchain")


@pytest.mark.parametrize("story", STORIES)
def test_one_cause_is_one_notification(story, tmp_path):
    firing, expected = STORIES[story]
    with webhook() as (url, received), alertmanager(checkout(tmp_path) / "docker", url) as address:

        def post(alerts):
            httpx.post(f"http://{address}/api/v2/alerts", json=alerts).raise_for_status()

        post([alert(each) for each in firing])
        eventually(lambda: len(received) >= len(expected))
        # By the time a later alert has been through, any other notification would have come.
        post([{"labels": {"alertname": "Last", "asset": "last"}}])
        eventually(lambda: received[-1]["groupLabels"] == {"asset": "last"})
    told = [
        (each["receiver"], sorted(words(one["labels"]) for one in each["alerts"]))
        for each in received[:-1]
    ]
    assert sorted(told) == sorted(expected)
