"""Where an asset's settings come from: the service's defaults, then its group, then itself."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from tailchain.errors import BadInput
from tailchain.monitor.settings import AssetSettings, Name, Names

Layer = dict[str, Any]

_MOST_LABELS = 8
_LABEL_RULE = "a label's name is up to 40 lower-case letters, digits or _, and starts with a letter"
# Prometheus, the alert rules and the metrics set these themselves.
_RESERVED_LABELS = {"alertname", "asset", "episode", "group", "instance", "job", "sensor"}
_RESERVED_LABELS |= {"sensors", "severity", "le", "quantile", "alertstate"}


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line. It leaves out the values, which may be secrets."""
    return "; ".join(map(_explain_one, list(errors)[:5]))


def _explain_one(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part)[:60] for part in error["loc"] if part not in ("body", "[key]"))
    cause = "unknown name" if error["type"] == "extra_forbidden" else error["msg"]
    if error["type"] == "string_pattern_mismatch":
        cause = _LABEL_RULE if "labels" in error["loc"] else "it is not written as the manual shows"
    return f"{place}: " * bool(place) + cause.removeprefix("Value error, ")


def describe_changes(changes: Layer) -> str:
    """For a log, such as "Set shadow to yes; context to speed, load"."""
    each = (f"{name.replace('_', ' ')} to {_in_words(value)}" for name, value in changes.items())
    return f"Set {'; '.join(text[:200] for text in each)}"


def _in_words(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.12g}"
        case dict():
            return _in_words([f"{name} = {text}" for name, text in value.items()])
        case list():
            return ", ".join(value) or "none"
    return "its default" if value is None else str(value)


def check_labels(labels: dict[str, str]) -> dict[str, str]:
    if reserved := _RESERVED_LABELS & labels.keys():
        raise ValueError(f"the label name {min(reserved)!r} is reserved")
    return labels


def _checked(layer: Layer, extra: str, kind: Any) -> Layer:
    settings = {name: value for name, value in layer.items() if name != extra}
    parsed = AssetSettings.model_validate(settings)
    check_labels(parsed.labels)
    checked = parsed.model_dump(mode="json", exclude_unset=True)
    if extra in layer:
        checked |= TypeAdapter(dict[str, kind]).validate_python({extra: layer[extra]})
    return checked


# A group may claim assets by name pattern; an asset may name its group.
GroupLayer = Annotated[Layer, AfterValidator(lambda layer: _checked(layer, "assets", Names))]
AssetLayer = Annotated[Layer, AfterValidator(lambda layer: _checked(layer, "group", Name))]


def patched(layer: Layer, patch: Layer, kind: Any) -> Layer:
    """Apply a change in which null removes a setting, so that it is inherited again."""
    merged = {name: value for name, value in (layer | patch).items() if value is not None}
    unknown = dict.fromkeys(patch.keys() - {*AssetSettings.model_fields, *layer, *merged})
    try:
        checked: Layer = TypeAdapter(kind).validate_python(
            merged | {name: None for name in unknown if name not in ("group", "assets")}
        )
    except ValidationError as error:
        raise BadInput(explain(error.errors())) from None
    return checked


def stacked(*layers: Layer) -> Layer:
    """Later layers win. Labels are merged name by name."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    labels = {name: text for layer in layers for name, text in layer.get("labels", {}).items()}
    return merged | ({"labels": dict(list(labels.items())[-_MOST_LABELS:])} if labels else {})


def resolve(
    asset: str, defaults: Layer, groups: Mapping[str, Layer], own: Layer
) -> tuple[str | None, AssetSettings]:
    """The asset's group and its settings. Of several groups that claim it, the first by name."""
    claiming = (
        name
        for name in sorted(groups)
        if any(fnmatchcase(asset, pattern) for pattern in groups[name].get("assets", ()))
    )
    group = own.get("group") or next(claiming, None)
    merged = stacked(defaults, groups.get(group or "", {}), own)
    known = {name: merged[name] for name in merged.keys() & AssetSettings.model_fields.keys()}
    return group, AssetSettings.model_validate(known)
