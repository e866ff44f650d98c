"""Prometheus and vmagent against the real service."""

import subprocess
import time
from contextlib import contextmanager

import cramjam
import httpx
import numpy as np
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily

from tailchain.ingest.formats.remote_write import VERSION_2
from tests import machine
from tests.deploy.programs import running
from tests.ingest.samples import TOKEN, program, recent, version_2
from tests.service import eventually, free_port, listens


class Exporter:
    def __init__(self):
        self.rows, self.shift = iter(machine.table(10_000, first=1500)), np.zeros(4)

    def collect(self):
        for name, value in zip(machine.SENSORS, next(self.rows) + self.shift, strict=True):
            yield GaugeMetricFamily(name, "", value)


PROMETHEUS = """
scrape_configs:
  - job_name: plant
    scrape_interval: 100ms
    static_configs: [{{targets: ["127.0.0.1:{exporter}"], labels: {{asset: scraped}}}}]
remote_write:
  - url: {url}/api/v1/write
    authorization: {{credentials: {token}}}
    queue_config: {{min_shards: 4, batch_send_deadline: 1s}}
"""


def test_a_fault_that_prometheus_remote_writes_is_caught(service, tmp_path):
    history = machine.rows(1500, start=int(time.time()) - 1500)
    service.http.post("/v1/assets/scraped/history", json=history).raise_for_status()
    service.wait_for_model("scraped")
    exporter, registry = Exporter(), CollectorRegistry()
    registry.register(exporter)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    settings = PROMETHEUS.format(exporter=server.server_port, url=service.url, token=TOKEN)
    (tmp_path / "prometheus.yml").write_text(settings)
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address=127.0.0.1:{free_port()}", "--log.level=warn"]
    with server, subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            eventually(lambda: service.status("scraped")["readings_total"] > 50, 120)
            assert not service.status("scraped")["alarm"]
            exporter.shift = np.array([0, 0, 0, 5])
            episode = eventually(lambda: service.status("scraped")["episode"], 120)
        finally:
            prometheus.kill()
            server.shutdown()
    status = service.status("scraped")
    assert episode["sensors"][0] == "vibration"
    assert sorted(status["sensors"]) == sorted(machine.SENSORS)
    assert status["rejections"] == []


@contextmanager
def vmagent(service, folder, *flags):
    """Gives a function that has it send some series, each a list of values a second apart."""
    address = f"127.0.0.1:{(port := free_port())}"
    command = [program("vmagent"), f"-httpListenAddr={address}", *flags]
    command += [f"-remoteWrite.url={service.url}/api/v1/write", "-remoteWrite.flushInterval=50ms"]
    command += [f"-remoteWrite.bearerToken={TOKEN}", f"-remoteWrite.tmpDataPath={folder}/queue"]

    def send(asset, start, **series):
        lines = (
            f'{name}{{asset="{asset}"}} {value} {(1_700_000_000 + start + at) * 1000}'
            for name, values in series.items()
            for at, value in enumerate(values)
        )
        url = f"http://{address}/api/v1/import/prometheus"
        httpx.post(url, content="\n".join(lines)).raise_for_status()

    with running(command, folder / "log"):
        eventually(lambda: listens(port))
        yield send


def test_vmagent_goes_on_after_a_body_that_is_refused(service, tmp_path):
    flags = ["-remoteWrite.queues=1", f"-remoteWrite.label=job={'x' * 100_000}"]
    with vmagent(service, tmp_path, *flags, "-remoteWrite.maxBlockSize=64MB") as send:
        send("oversized", 0, a=range(100))  # one block, since it is read in one go
        eventually(lambda: "unpacks to more" in service.http.get("/v1/rejections").text)
        send("after", 0, a=[1, 2, 3])
        assert recent(service, "after", 3)["values"] == {"a": [1, 2, 3]}


def test_vmagent_s_parallel_queues_make_nothing_late_after_an_outage(service, tmp_path):
    with vmagent(service, tmp_path, "-remoteWrite.queues=4") as send:
        send("queued", 0, a=[0, 1], b=[0, 1])
        recent(service, "queued", 2)
        with service.redis() as admin:
            admin.config_set("maxmemory", 1)
            try:
                for second in range(2, 14):
                    send("queued", second, a=[second], b=[second])
                    time.sleep(0.1)
            finally:
                admin.config_set("maxmemory", 0)
        assert "503" in (tmp_path / "log").read_text()
        assert recent(service, "queued", 14)["values"] == {name: [*range(14)] for name in "ab"}


def test_version_2_is_told_what_was_written(service):
    def post(body, **headers):
        headers = {"content-type": f"application/x-protobuf;proto={VERSION_2}"} | headers
        reply = service.http.post("/api/v1/write", content=body, headers=headers)
        return reply.status_code, reply.headers.get("x-prometheus-remote-write-samples-written")

    symbols = ["", "__name__", "heat", "asset", "second", "up", "asset", ".."]
    heat, up, misnamed = [1, 2, 3, 4], [1, 5, 3, 4], [1, 2, 6, 7]
    body = version_2(symbols, (heat, 1, 1), (up, 1, 1))
    zstd = bytes(cramjam.zstd.compress(cramjam.snappy.decompress_raw(body)))
    assert post(body) == post(zstd, **{"content-encoding": "zstd"}) == (204, "2")
    assert post(version_2(symbols, (heat, 2, 100), (misnamed, 1, 100))) == (400, "1")
    assert post(b"\x05junk") == (400, None)
    assert post(body, **{"content-type": "application/x-protobuf;proto=v3"}) == (415, None)
    assert post(body, **{"content-encoding": "br"}) == (415, None)
    assert recent(service, "second", 2)["values"] == {"heat": [1, 2]}
