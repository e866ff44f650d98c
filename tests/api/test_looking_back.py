"""The order of lists, and what the logs and errors say."""

from redis import Redis

from tailchain.store.redis import keys
from tests.machine import Machine
from tests.service import running_redis


def test_assets_in_one_state_are_ordered_by_how_far_they_have_gone(service):
    for name, shift in ("far-a", 100), ("far-b", 900), ("far-c", 300):
        Machine(service, name).commission().run(30, vibration=shift)
    listed = [each for each in service.http.get("/v1/assets").json() if "far-" in each["asset"]]
    assert {each["concern"] for each in listed} == {"critical"}
    assert [each["asset"] for each in listed] == ["far-b", "far-c", "far-a"]


def test_episodes_are_filtered_before_the_limit_and_open_ones_can_come_first(service):
    Machine(service, "sift-old").commission().run(30, vibration=100)
    newer = Machine(service, "sift-new").commission()
    newer.run(100)
    newer.run(30, flow=100)
    newer.recover()
    newer.act("confirm", episode=1, note="Blocked strainer")

    def listed(search="sift-", **query):
        reply = service.http.get("/v1/episodes", params={"search": search, "limit": 1, **query})
        return [each["asset"] for each in reply.raise_for_status().json()]

    assert listed() == listed(only="fault") == listed("sift STRAINER") == ["sift-new"]
    assert listed(open_first=True) == listed(only="open") == ["sift-old"]
    assert listed(only="unreviewed") == listed("sift vibration") == ["sift-old"]
    assert listed(only="normal") == []


def test_deletions_exports_and_groups_are_logged_and_the_log_is_backed_up(service, tmp_path):
    machine, http = Machine(service, "scrapped"), service.http
    machine.run(1)
    http.get(f"{machine.path}/export").raise_for_status()
    http.delete(machine.path, params={"note": "Sold"}).raise_for_status()
    assert http.delete(machine.path).status_code == 404
    http.patch("/v1/groups/brief", json={"assets": ["x-*", "y"], "k": None}).raise_for_status()
    http.delete("/v1/groups/brief").raise_for_status()
    log = http.get("/v1/actions").json()
    assert [(each["summary"], each["note"]) for each in log[:4]] == [
        ("Deleted the group brief", ""),
        ("Group brief: Set assets to x-*, y; k to its default", ""),
        ("Deleted the asset scrapped", "Sold"),
        ("Exported the asset scrapped", ""),
    ]
    assert http.get("/v1/actions", params={"asset": "scrapped"}).json() == log[2:4]

    backup = tmp_path / "all.zip"
    service.cli("backup", backup, "--redis-url", service.redis_url)
    with running_redis(tmp_path / "new") as url, Redis.from_url(url) as restored:
        service.cli("restore", backup, "--redis-url", url)
        assert b"Sold" in b"".join(restored.zrange(keys.LOG + "delete", 0, -1))


def test_logs_and_errors_are_in_words(service):
    machine = Machine(service, "worded")
    change = {"labels": {"site": "north"}, "context": ["flow", "load"], "window_seconds": 2592000}
    machine.request("PATCH", "/settings", json=change)
    assert machine.get("/actions")[0]["summary"] == (
        "Set context to flow, load; labels to site = north; window seconds to 2,592,000"
    )
    refusal = service.http.patch(f"{machine.path}/settings", json={"labels": {"Site": "x"}})
    assert refusal.json()["error"].startswith("labels.Site: a label's name is up to 40 lower-case")
    assert "nothing at /v1/asset" in service.http.get("/v1/asset").json()["error"]
    assert "does not take PUT" in service.http.put("/v1/assets").json()["error"]
