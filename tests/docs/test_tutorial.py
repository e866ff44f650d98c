import re
from contextlib import ExitStack

from tests.deploy.programs import checkout, program, run
from tests.deploy.stack import alertmanager, prometheus, webhook
from tests.docs.tutorial import PAGE, Reader
from tests.service import eventually, tailchain


def test_the_tutorial_leads_from_an_export_to_a_notification(tmp_path):
    program("curl")
    source = checkout(tmp_path / "source")
    with ExitStack() as stack:
        reader = Reader(tmp_path, stack)
        commands = reader.follow(until="docker compose up -d")

        # In place of Docker, the same programs run on the shipped files.
        url, received = stack.enter_context(webhook())
        address = stack.enter_context(alertmanager(source / "docker", url))
        targets = [f"127.0.0.1:{reader.service.port}"]
        stack.enter_context(prometheus(source / "docker", address, targets))
        rest = commands.replace("docker compose up -d", "") + "printenv TAILCHAIN_TOKEN"
        reader.env["TAILCHAIN_TOKEN"] = run("sh", "-ec", rest, cwd=source).decode().split()[-1]
        reader.follow()

        pages = eventually(lambda: [each for each in received if each["receiver"] == "pages"])
    [alert] = pages[0]["alerts"]
    assert alert["annotations"]["summary"] == re.search(r"^> (.*)", PAGE, re.M)[1]
    assert alert["annotations"]["page"].endswith("/#/assets/pump-2/episodes/1")


def test_the_sample_never_replaces_a_file(tmp_path):
    (tmp_path / "pump.csv").write_text("mine")
    assert "exists already" in tailchain("sample", cwd=tmp_path).stderr
    assert (tmp_path / "pump.csv").read_text() == "mine"
