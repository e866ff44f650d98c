"""What an operator can tell the monitor."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from tailchain.monitor.settings import Seconds


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    note: str = Field("", max_length=500)


class Acknowledge(_Action):
    """Stop paging for an episode, until it turns critical or gains a sensor."""

    action: Literal["acknowledge"] = "acknowledge"
    episode: int


class Confirm(_Action):
    """Confirm an episode as a fault. Its readings are never learnt."""

    action: Literal["confirm"] = "confirm"
    episode: int


class Accept(_Action):
    """Accept an episode as normal: it closes, and that behaviour no longer alarms."""

    action: Literal["accept"] = "accept"
    episode: int


class AcceptMode(_Action):
    """Accept a suggested operating mode, and with it the episodes it was seen in."""

    action: Literal["accept_mode"] = "accept_mode"
    mode: int


class AcceptDrift(_Action):
    """Accept a drift as normal, with its standing changes. The baseline moves to the present."""

    action: Literal["accept_drift"] = "accept_drift"


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("use printable characters, on one line")
    return text.strip()


_Line = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]


class Assign(_Action):
    """Give an episode an owner, a work order or a failure code. Empty text clears one."""

    action: Literal["assign"] = "assign"
    episode: int
    owner: _Line | None = None
    work_order: _Line | None = None
    failure_code: _Line | None = None


class Exclude(_Action):
    """Keep a span of time out of the reference and the baseline."""

    action: Literal["exclude"] = "exclude"
    start: AwareDatetime
    end: AwareDatetime


class Include(_Action):
    """Learn a span of history that was left out as suspect."""

    action: Literal["include"] = "include"
    start: AwareDatetime
    end: AwareDatetime


class Mute(_Action):
    """Page no one for this long. Episodes are still recorded. Zero ends a mute."""

    action: Literal["mute"] = "mute"
    seconds: Seconds


class Freeze(_Action):
    """Stop all learning."""

    action: Literal["freeze"] = "freeze"


class Resume(_Action):
    """Learn again after a freeze."""

    action: Literal["resume"] = "resume"


class Undo(_Action):
    """Undo an `entry` of the log, or else the last action that changed the reference."""

    action: Literal["undo"] = "undo"
    entry: int | None = Field(None, ge=1)


class Overhaul(_Action):
    """Close episodes, wait out the run-in, relearn and pin a new baseline."""

    action: Literal["overhaul"] = "overhaul"
    run_in_seconds: Seconds = 3600


class OutsideChange(_Action):
    """Log something done outside the monitor, such as a change of settings or an import."""

    action: Literal["settings", "import"]
    summary: str


Action = Annotated[
    Acknowledge
    | Confirm
    | Accept
    | AcceptMode
    | AcceptDrift
    | Assign
    | Exclude
    | Include
    | Mute
    | Freeze
    | Resume
    | Undo
    | Overhaul,
    Field(discriminator="action"),
]
