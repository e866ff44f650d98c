"""What a Redis Cluster's failover can lose: the latest whole commits, and nothing else."""

import asyncio
import signal
import time

import redis

from tailchain.errors import TryAgain
from tailchain.monitor.results import Status
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tests.service import eventually, running_cluster
from tests.store.steps import commission, in_loop, readings, take

QUICKLY = ("--cluster-node-timeout", 2000, "--repl-diskless-sync-delay", 0)


def holders(servers):
    """The servers with the asset's keys: its primary, then its replica."""
    found = {}
    for server in servers:
        with redis.Redis.from_url(server.url) as node:
            if node.keys(keys.of("a").record):
                found[node.role()[0]] = server
    return len(found) == 2 and (found[b"master"], found[b"slave"])


async def resent_until_taken(fleet, batch):
    give_up = time.monotonic() + 90
    while True:
        try:
            return (await take(fleet, batch)).rows
        except TryAgain:
            assert time.monotonic() < give_up
            await asyncio.sleep(0.1)


@in_loop
async def test_a_failover_loses_only_what_the_replica_lacked(tmp_path):
    with running_cluster(tmp_path, *QUICKLY, replicas=1) as servers:
        async with Fleet.open(Config(redis_url=servers[0].url, frozen=True)) as fleet:
            await commission(fleet)
            await take(fleet, readings(50, 1000, flow=25))
            primary, replica = eventually(lambda: holders(servers))
            with redis.Redis.from_url(primary.url) as node:
                offset = node.info("replication")["master_repl_offset"]
                eventually(lambda: node.info("replication")["slave0"]["offset"] >= offset)
                replica.process.send_signal(signal.SIGSTOP)
                node.client_kill_filter(_type="replica")
            unreplicated = (await take(fleet, readings(20, 1050, flow=25))).rows
            primary.kill()
            replica.process.send_signal(signal.SIGCONT)

            again = await resent_until_taken(fleet, readings(70, 1000, flow=25))
            assert (again["status"][:50] == Status.duplicate).all()
            assert again[50:].tobytes() == unreplicated.tobytes()
            assert (
                await fleet.run("a", lambda transaction: transaction.state.live["readings"][0])
                == 70
            )
