"""Prometheus and Alertmanager on the shipped files, with other addresses and shorter intervals."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.deploy.programs import edit, program, running, wait_until_serving
from tests.service import free_port


@contextmanager
def webhook():
    """Gives its URL, and the list of the notifications that it gets."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@contextmanager
def _serving(command, folder):
    address, log = f"127.0.0.1:{free_port()}", folder / "log"
    with running([*command, f"--web.listen-address={address}"], log, cwd=folder) as process:
        wait_until_serving(f"http://{address}/-/ready", process, log)
        yield address


def alertmanager(docker, webhook_url):
    """Gives its address."""
    config = docker / "alertmanager" / "alertmanager.yml"
    edit(config, {"# webhook_configs": "webhook_configs", "https://example.com": webhook_url})
    config.write_text(re.sub(r"(group_wait|group_interval): \w+", r"\1: 1s", config.read_text()))
    command = [program("alertmanager", "prometheus-alertmanager"), f"--config.file={config}"]
    return _serving([*command, "--storage.path=data", "--cluster.listen-address="], config.parent)


@contextmanager
def prometheus(docker, alertmanager_address, targets):
    """Gives a function that runs a query."""
    config, rules = docker / "prometheus" / "prometheus.yml", docker / "prometheus" / "rules"
    edit(
        config,
        {
            "dns_sd_configs": "static_configs",
            "names: [api], type: A, port: 8000, refresh_interval: 15s": f"targets: {targets}",
            "alertmanager:9093": alertmanager_address,
            "/run/secrets": docker / "secrets",
            "15s": "1s",
            "14s": "1s",
        },
    )
    for path in rules.iterdir():
        edit(path, {"interval: 15s": "interval: 1s"})
    edit(rules / "assets.yml", {"offset 1m": "offset 6s", "[1m]": "[6s]"})
    edit(rules / "service.yml", {"for: 1m": "for: 2s"})
    command = [program("prometheus"), f"--config.file={config}", "--storage.tsdb.path=data"]
    with _serving(command, config.parent) as address, httpx.Client(timeout=60) as http:

        def query(text, **options):
            reply = http.post(f"http://{address}/api/v1/query", data={"query": text, **options})
            assert reply.is_success, f"{text}: {reply.text}"
            return {
                frozenset(each["metric"].items()): float(each["value"][1])
                for each in reply.json()["data"]["result"]
            }

        yield query
