"""What column names usually mean."""

import re
from collections.abc import Sequence

from tailchain.errors import BadInput
from tailchain.monitor.wording import listed as listed

Meaning = re.Pattern[str]

TIME = re.compile(
    r"(utc|local|unix|epoch|event|sample|record)?(date|time|datetime|timestamp|timestring|ts|epoch)"
    r"(utc|local|s|ms|us|ns|sec|seconds)?|zeit|zeitstempel|datum"
)
TAG = re.compile(
    r"(tag|var|variable|sensor|point|signal|channel|metric|item|parameter|entity)(name|id|path)?"
    r"|name|field"
)
ASSET = re.compile(r"(asset|machine|unit|device|equipment|engine|turbine)(id|name|no|number)?")
VALUE = re.compile(r"(tag|var|sensor)?value|val|reading|wert")
STATE = re.compile(r"state")  # what some systems call any value
QUALITY = re.compile(r"(data|opc)?quality(code)?|validity|status(code)?")
LABEL = re.compile(
    r"(is|normal)?(anomaly|anomalous|outlier|label|changepoint|attack)(label|flag)?|attflag"
)
MAYBE_LABEL = re.compile(r"y|.*(class|target|fault|failure|label|anomal|broken|quality).*")
SERIAL = re.compile(r"id|(row|record|serial|seq|sequence)(id|no|nr|num|number)?")
COUNTER = re.compile(
    r"(column|unnamed|indexlevel)\d+|index|idx|id|no|nr|record|row(id|no|number)?|"
)


def means(name: str, meaning: Meaning) -> bool:
    return meaning.fullmatch(re.sub(r"[\W_]", "", name.casefold())) is not None


def find(wanted: str, names: Sequence[str]) -> int | None:
    """The position of a name that the user typed, perhaps in another case."""
    if wanted in names:
        return names.index(wanted)
    folded = wanted.strip().casefold()
    return next((i for i, name in enumerate(names) if name.casefold() == folded), None)


def require(wanted: str, names: Sequence[str], option: str) -> int:
    position = find(wanted, names)
    if position is None:
        raise BadInput(f"{option}: there is no column {wanted!r}. The file has {listed(names)}")
    return position
