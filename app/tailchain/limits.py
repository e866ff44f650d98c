"""The limits on what a client may send, and the rule for names."""

from tailchain.errors import BadInput

MAX_HEADER_BYTES = 2**16
MAX_BODY_BYTES = 32 * 2**20  # before and after decompression
MAX_COMMAND_BYTES = 2**20  # an action or a change of settings
MAX_IMPORT_BYTES = 256 * 2**20
MAX_IMPORT_ROWS = 1_000_000
MAX_BATCH_ROWS = 10_000
MAX_HISTORY_ROWS = 100_000  # in one JSON request
HISTORY_AT_ONCE = 25_000  # rows; `send` and `replay` cut a history alike, to give the same model
MAX_VALUES = 2_000_000  # rows × sensors in one request
MOST_ASSETS_ADVISED = 10  # unasked, as a history is loaded; each takes a fit
MAX_NAME_LENGTH = 200
MAX_GROUPS = 1000
MAX_REQUESTS_IN_FLIGHT = 4096
MAX_BYTES_IN_FLIGHT = 384 * 2**20
MAX_VALUES_IN_FLIGHT = 16_000_000
BODY_SECONDS = 60
UNPACKING_BYTES, UNPACKING_SECONDS = 2 * 2**30, 60  # for an uploaded workbook or Parquet file

# Every decoder takes the same times: microseconds since 1970, from the first up to the second.
EARLIEST_TIME, LATEST_TIME = -2_208_988_800 * 10**6, 7_258_118_400 * 10**6
VALID_YEARS = "between the years 1900 and 2200"


def rows_in_a_request(sensors: tuple[str, ...], most: int) -> int:
    """How many rows of these sensors surely fit in one, as JSON."""
    row_bytes = 64 + sum(len(sensor.encode()) + 30 for sensor in sensors)
    return max(min(MAX_BODY_BYTES // 2 // row_bytes, most), 1)


def check_name(kind: str, name: str) -> str:
    # A browser or proxy would resolve a name made of dots as part of the path.
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name not in (".", "..")):
        raise BadInput(
            f"{kind} name {name[:40]!r} is not allowed: "
            f"use 1 to {MAX_NAME_LENGTH} printable characters, other than '.' or '..'"
        )
    return name
