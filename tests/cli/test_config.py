import os
import re
from pathlib import Path

import pytest

from tailchain.api.metrics.assets import HELP
from tailchain.errors import BadInput
from tailchain.settings.config import Config, load_config

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("TAILCHAIN_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tailchain.toml"


def test_flags_beat_variables_which_beat_the_file(settings_file, monkeypatch):
    settings_file.write_text("port = 1\nk = 2\nworkers = 3\n[mqtt]\nusername = 'plant'")
    monkeypatch.setenv("TAILCHAIN_PORT", "4")
    monkeypatch.setenv("TAILCHAIN_K", "6")
    monkeypatch.setenv("TAILCHAIN_MQTT__URL", "mqtt://broker")
    config = load_config(port=7, workers=None)
    assert (config.port, config.asset_defaults()["k"], config.workers) == (7, 6, 3)
    assert (config.mqtt.url, config.mqtt.username) == ("mqtt://broker", "plant")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tokn = 's3cret'", "tokn: unknown name"),
        ("token = 's3cret'\ntoken_file = 'x'", "not both"),
        ("[groups.pumps]\nk = 0", "groups.pumps.k: "),
        ("labels = { job = 'x' }", "reserved"),
        ("port = ", "line 1|end of document"),
    ],
)
def test_a_bad_file_names_the_cause_and_no_secret(settings_file, text, words):
    settings_file.write_text(text)
    with pytest.raises(BadInput, match=words) as raised:
        load_config()
    assert "s3cret" not in str(raised.value)


def test_the_documented_example_loads(settings_file):
    settings_file.write_text(
        re.search(r"```toml\n(.*?)```", (DOCS / "settings.md").read_text(), re.S)[1]
    )
    assert load_config().groups["pumps"]["assets"] == ("pump-*",)


@pytest.mark.parametrize(
    ("page", "names"), [("settings.md", Config.model_fields), ("metrics.md", HELP)]
)
def test_every_name_is_documented(page, names):
    assert set(names) <= set(re.findall(r"[`\[](\w+)[`\].]", (DOCS / page).read_text()))
