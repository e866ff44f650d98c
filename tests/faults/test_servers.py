"""Other people's Redis servers: unfit ones, managed ones, and ones that fail over."""

from contextlib import ExitStack

import httpx
import pytest
import redis
from structlog.testing import capture_logs

from tailchain.errors import UnfitStore
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.redis import embedded
from tests.faults.lossy import lossy_relay
from tests.machine import rows
from tests.service import eventually, running_cluster, running_redis, running_service, tailchain
from tests.store.steps import in_loop, readings, take


def test_serve_refuses_redis_6_and_says_why(tmp_path):
    with running_redis(tmp_path, program=embedded.install("6.2")) as url:
        refused = tailchain("serve", "--port", 0, "--workers", 0, "--redis-url", url)
    assert refused.returncode
    assert "needs 7.0 or later" in refused.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--appendonly", "no"), "appendonly yes"),
        (("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"), "noeviction"),
    ],
)
@in_loop
async def test_a_redis_that_may_lose_data_is_refused_unless_chosen(tmp_path, options, words):
    with running_redis(tmp_path, *options) as url:
        async with Fleet.open(Config(redis_url=url)) as fleet:
            for attempt in (fleet.refuse_unfit_store(), take(fleet, readings(1))):
                with pytest.raises(UnfitStore, match=words):
                    await attempt
        async with Fleet.open(Config(redis_url=url, redis_may_lose_data=True)) as fleet:
            await fleet.refuse_unfit_store()
            assert len(await take(fleet, readings(1))) == 1
        assert "saved" in tailchain("backup", tmp_path / "backup", "--redis-url", url).stdout


@in_loop
async def test_a_redis_that_is_reading_its_log_is_waited_for_and_not_refused(tmp_path):
    slow = ("--enable-debug-command", "yes", "--key-load-delay", 100)
    with running_redis(tmp_path, *slow) as url, redis.Redis.from_url(url) as admin:
        writes = admin.pipeline(transaction=False)
        for key in range(100_000):  # It answers once in 1,024 commands of the log.
            writes.set(key, 0)
        writes.execute()
        admin.connection_pool.get_connection().send_command("DEBUG", "LOADAOF")
        eventually(lambda: admin.info()["loading"])
        async with Fleet.open(Config(redis_url=url)) as fleet:
            await fleet.refuse_unfit_store()


async def warnings_at_start(url):
    with capture_logs() as logged:
        async with Fleet.open(Config(redis_url=url)) as fleet:
            await fleet.refuse_unfit_store()
    return "".join(each["event"] for each in logged)


@in_loop
async def test_rare_syncs_get_a_warning_if_redis_shows_them(tmp_path):
    with running_redis(tmp_path, "--appendfsync", "everysec") as url:
        assert "appendfsync always" in await warnings_at_start(url)
        with redis.Redis.from_url(url) as admin:
            admin.execute_command("ACL", "SETUSER", "default", "-config")
        assert not await warnings_at_start(url)


@in_loop
async def test_every_primary_of_a_cluster_is_checked(tmp_path):
    with running_cluster(tmp_path) as servers, redis.Redis.from_url(servers[2].url) as last:
        assert not await warnings_at_start(servers[0].url)
        last.config_set("appendfsync", "everysec")
        assert "appendfsync always" in await warnings_at_start(servers[0].url)
        last.config_set("appendonly", "no")
        with pytest.raises(UnfitStore, match="append log"):
            await warnings_at_start(servers[0].url)


def test_a_managed_redis_that_hides_its_limit_and_fails_over(tmp_path):
    """The relay is its one address, which moves to the new primary and cuts no connection."""

    def post(first):
        return service.http.post("/v1/assets/a/readings", json=rows(5, first)).status_code

    with ExitStack() as stack:
        urls = [
            stack.enter_context(running_redis(tmp_path / name, "--repl-diskless-sync-delay", 0))
            for name in ("old", "new")
        ]
        old, new = (stack.enter_context(redis.Redis.from_url(url)) for url in urls)
        old_port, new_port = (httpx.URL(url).port for url in urls)
        new.replicaof("127.0.0.1", old_port)
        relay = stack.enter_context(lossy_relay(old_port))
        relay.edit_reply = lambda reply: reply.replace(b"\nmaxmemory:", b"\n#withheld ")
        options = ("--redis-url", relay.url, "--workers", 0)
        service = stack.enter_context(running_service(tmp_path, *options))
        assert post(0) == 200
        assert service.metrics()["tailchain_assets"] == 1

        offset = old.info("replication")["master_repl_offset"]
        eventually(lambda: new.info("replication")["master_link_status"] == "up")
        eventually(lambda: new.info("replication")["slave_repl_offset"] >= offset)
        eventually(lambda: new.info("persistence")["aof_enabled"])
        new.replicaof("NO", "ONE")
        old.replicaof("127.0.0.1", new_port)
        for _ in range(2):  # on the connections it had, and on new ones
            assert service.http.get("/readyz").status_code == 503
            assert service.metrics() == {"tailchain_redis_up": 0}
            assert post(5) == 503
        assert "replica" in service.log()

        relay.target = new_port
        eventually(lambda: post(5) == 200, 5)
        assert service.http.get("/readyz").status_code == 200
        assert service.metrics()["tailchain_redis_up"] == 1
        assert service.status("a")["readings_total"] == 10
