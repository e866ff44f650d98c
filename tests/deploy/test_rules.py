"""The alert rules under `promtool test rules`, with every series scraped from two replicas."""

import json
import re
from urllib.parse import quote, quote_plus

import pytest
import yaml

from tailchain.api.metrics.assets import HELP
from tailchain.monitor.episodes import ASSIGNMENT
from tests.deploy.programs import DOCKER, ROOT, alert_rules, program, run
from tests.deploy.rule_cases import CASES, HEALTHY

ASSET = 'hall 2/pump "A+B" & \\7'
RULES = alert_rules()
RULE_FILES = sorted((DOCKER / "prometheus" / "rules").iterdir())


def inputs(case):
    for short, values in (HEALTHY | case.series).items():
        name, _, labels = short.removesuffix("}").partition("{")
        labels = f"asset={json.dumps(ASSET)}{labels[1:]}" if labels.startswith("A") else labels
        for replica in "ab":
            series = f'tailchain_{name}{{job="tailchain", instance="{replica}", {labels}}}'
            yield {"series": series, "values": values}


def expected_alert(name, summary, episode, assigned):
    rule = RULES[name]
    labels = {"severity": rule["labels"]["severity"]}
    notes = {"summary": summary.replace("ASSET", ASSET), "runbook": rule["annotations"]["runbook"]}
    if "ASSET" in summary:
        labels |= {"asset": ASSET}
        if name != "TailchainAssetDamaged":
            labels |= {"group": "pumps", "site": "north"}
        notes["dashboard"] = (
            f"http://localhost:3000/d/tailchain-asset?var-asset={quote_plus(ASSET)}"
        )
        notes["page"] = f"http://localhost:8000/#/assets/{quote(ASSET, safe='')}"
    else:
        notes["dashboard"] = "http://localhost:3000/d/tailchain-service"
    if "episode" in rule["labels"]:
        labels["episode"] = str(episode)
        notes["page"] += f"/episodes/{episode}"
        notes |= assigned if episode == 7 and assigned else dict.fromkeys(ASSIGNMENT, "")
    if name.startswith(("TailchainCommonCause", "TailchainLimitNear")):
        labels["sensor"] = "flow"
    if name == "TailchainRedisNearlyFull":
        labels["node"] = "a"
    return {"exp_labels": labels, "exp_annotations": notes}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_fires_when_it_should_and_only_then(name, tmp_path):
    assert {case.summary is None for case in CASES[name]} == {True, False}
    tests = [
        {
            "name": case.story,
            "interval": "15s",
            "input_series": list(inputs(case)),
            "alert_rule_test": [
                {
                    "alertname": name,
                    "eval_time": case.at,
                    "exp_alerts": [
                        expected_alert(name, summary, episode, case.assigned)
                        for episode, summary in ((7, case.summary), (8, case.beside))
                        if summary
                    ],
                }
            ],
        }
        for case in CASES[name]
    ]
    suite = {
        "rule_files": list(map(str, RULE_FILES)),
        "evaluation_interval": "15s",
        "group_eval_order": ["tailchain-links", "tailchain-assets", "tailchain-service"],
        "tests": tests,
    }
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(suite))
    run(program("promtool"), "test", "rules", tmp_path / "cases.yml")


def test_rules_name_only_metrics_that_the_service_exports():
    of_service = re.findall(
        r'"(?:tailchain_)?(\w+)",', (ROOT / "app/tailchain/api/metrics/collector.py").read_text()
    )
    text = "".join(path.read_text() for path in RULE_FILES)
    assert set(re.findall(r"(?<![:\w])tailchain_(\w+)", text)) <= {*HELP, *of_service}


def test_every_alert_has_a_runbook():
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs" / "alerts.md").read_text(), re.MULTILINE)
    assert sorted(headings) == sorted(RULES)
