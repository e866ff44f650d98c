"""Where an asset's settings come from: the service's defaults, then its group, then itself."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from tailchain.errors import BadInput
from tailchain.monitor.settings import AssetSettings, Name, Names

Layer = dict[str, Any]

_MOST_LABELS = 8
# Prometheus, the alert rules and the metrics set these themselves.
_RESERVED_LABELS = {"alertname", "asset", "episode", "group", "instance", "job", "sensor"}
_RESERVED_LABELS |= {"sensors", "severity", "le", "quantile", "alertstate"}


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line. It leaves out the values, which may be secrets."""
    lines = []
    for error in list(errors)[:5]:
        place = ".".join(str(part)[:60] for part in error["loc"] if part != "body")
        cause = "unknown name" if error["type"] == "extra_forbidden" else error["msg"]
        lines.append(f"{place}: " * bool(place) + cause.removeprefix("Value error, "))
    return "; ".join(lines)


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
