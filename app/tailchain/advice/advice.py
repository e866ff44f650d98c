"""The advice as a whole, for the command, the upload's answer, the report and `Monitor`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tailchain.advice.conditions import Conditions, find_conditions
from tailchain.advice.coverage import uncovered
from tailchain.advice.sensitivity import seconds_to_catch
from tailchain.advice.sensors import SensorAdvice, advise_on_sensors
from tailchain.advice.spells import long_spells
from tailchain.advice.stops import Stops, find_stops
from tailchain.advice.study import Study, study
from tailchain.errors import BadInput
from tailchain.monitor.learning.summary import SuspectSpan
from tailchain.monitor.readings import Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.words.panels import Panel
from tailchain.words.sentences import differences, duration


@dataclass(frozen=True, repr=False)
class Advice:
    asset: str
    sensors: tuple[SensorAdvice, ...]
    seconds_to_catch: float  # that a sensor's smallest change may have to last
    suspect_spans: tuple[SuspectSpan, ...]
    findings: dict[str, tuple[str, ...]]  # sentences, by topic
    settings: dict[str, Any]  # to change

    def panels(self) -> list[Panel]:
        header = "Sensor", "Kind", "Smallest change caught", "Remarks"
        rows = [
            (each.sensor, each.kind.replace("_", " "), _change(each), "; ".join(each.remarks))
            for each in self.sensors
        ]
        meaning = (
            "A change is an estimate, for that sensor alone, in its own units and with the present "
            f"settings. It may have to last {duration(self.seconds_to_catch)}; larger ones are "
            "caught sooner."
        )
        verdict = "Add these to tailchain.toml." if self.settings else "None needs changing."
        return [
            Panel("Sensors in the history", [meaning], [header, *rows]),
            *(Panel(topic, sentences) for topic, sentences in self.findings.items()),
            Panel("Settings", [verdict], to_paste=self.toml),
        ]

    @property
    def toml(self) -> str:
        table = [f"[assets.{_as_toml(self.asset)}]"] if self.asset and self.settings else []
        return "\n".join(table + [f"{name} = {_as_toml(to)}" for name, to in self.settings.items()])

    def lines(self) -> list[str]:
        return [line for panel in self.panels() for line in panel.lines()]

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def advise(history: Iterable[Readings], settings: AssetSettings, asset: str = "") -> Advice:
    """Refuses a history that gives no model, as a fit would."""
    found = study(history, settings)
    stops = None if settings.running_when else find_stops(found)
    conditions = find_conditions(found, stops.stopped if stops else found.stopped)
    changes: dict[str, Any] = {}
    if (context := [*conditions.causes, *conditions.named]) and not settings.context:
        changes["context"] = context
    if stops and stops.by_drive and not stops.is_mostly_stopped:
        changes["running_when"] = stops.rule
    suspects = found.model.summary.suspect_spans
    spells = long_spells(found, [*context, *conditions.weather, *settings.context])
    findings = {
        "Conditions": tuple(_on_conditions(conditions, settings)),
        "Running and stopped": (_on_stops(stops, found),),
        "Suspect spans": (*describe_suspects(suspects), *spells) or ("None.",),
        "What the history does not cover": tuple(uncovered(found)) or ("Nothing that shows.",),
    }
    seconds = seconds_to_catch(found.model, found.period)
    return Advice(asset, advise_on_sensors(found), seconds, suspects, findings, changes)


def advice_lines(history: Iterable[Readings], settings: AssetSettings, asset: str) -> list[str]:
    """For a history that is loaded already, and may be only one of the asset's."""
    try:
        return advise(history, settings, asset).lines()
    except BadInput as error:
        return [f"By itself, this history gives no model: {error}."]


def report_panels(
    history: Sequence[Readings], readings: Readings, settings: AssetSettings, asset: str
) -> list[Panel]:
    """A replay with no history gets advice on its readings, as the history of a later one."""
    try:
        panels = advise(history or [readings], settings, asset).panels()
    except BadInput as error:
        return [Panel("No advice", [f"As a history, these readings are refused: {error}."])]
    preface = Panel("With no history", ["What follows takes the replayed readings as one."])
    return panels if history else [preface, *panels]


def describe_suspects(spans: Sequence[SuspectSpan]) -> Iterator[str]:
    for span in spans:
        what = differences(span.differences, "was") or "unlike any other time"
        yield f"{span.start:%Y-%m-%dT%H:%M:%SZ} to {span.end:%Y-%m-%dT%H:%M:%SZ}: {what}."
    if spans:
        yield "These are left out, so that a repeat alarms. If one was normal, `include` it."


def _on_conditions(conditions: Conditions, settings: AssetSettings) -> Iterator[str]:
    causes, named, weather, leading = conditions
    if settings.context:
        yield f"Set as context: {', '.join(settings.context)}."
    elif causes or named:
        if causes:
            yield f"What the other sensors have in common is explained by {', '.join(causes)}."
        if named:
            yield f"These look like conditions by their names alone: {', '.join(named)}."
        yield "As context they are never blamed, so leave out any whose own faults matter."
    elif weather:
        yield (
            f"These look like the weather: {', '.join(weather)}. They explain too little of the "
            "rest to be worth making context, which would only spare them from blame."
        )
    elif leading:
        yield (
            f"The other sensors follow {leading} most closely. If the weather or an operator sets "
            "it, make it context; its values cannot tell."
        )
    else:
        yield "No sensor looks like a condition, such as the load or the weather."


def _on_stops(stops: Stops | None, found: Study) -> str:
    if rule := found.settings.running_when:
        return f"By the rule {rule}, it is stopped in {found.stopped.mean():.0%} of the readings."
    if stops:
        verdict = "With that rule, nothing is judged during a stop or a trip."
        if stops.is_mostly_stopped:
            verdict = "So many stops are learnt as normal, and need no rule."
        elif not stops.by_drive:
            verdict = "If that does mean stopped, set it as running_when."
        return (
            f"It seems to run when {stops.rule}, and to be stopped in {stops.stopped.mean():.0%} "
            f"of the readings. {verdict}"
        )
    return "No clear stops show. If the machine ever stops, set running_when, or that may alarm."


def _change(sensor: SensorAdvice) -> str:
    if sensor.smallest_change is None:
        return "-"
    return f"{float(f'{sensor.smallest_change:.2g}'):,.12g}" + " an hour" * (
        sensor.kind == "counter"
    )


def _as_toml(value: object) -> str:
    """JSON's strings and lists are TOML's too, but for the way it escapes rare characters."""
    return json.dumps(value, ensure_ascii=False)
