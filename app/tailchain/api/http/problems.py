"""An error's status and body, in the form that its route's senders understand."""

import msgspec

REMOTE_WRITE_PATH = "/api/v1/write"

_INFLUX_PATHS = ("/write", "/api/v2/write", "/query")
_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    415: "unsupported media type",
    422: "unprocessable entity",
    500: "internal error",
    503: "unavailable",
}


def problem(path: str, status: int, reason: str) -> tuple[int, bytes]:
    body = {"error": reason.encode(errors="replace").decode()}
    if path in _INFLUX_PATHS:  # InfluxDB 1's clients read `error`, and InfluxDB 2's these
        body |= {"code": _INFLUX_CODES.get(status, "invalid"), "message": body["error"]}
    # vmagent sends a body again for ever, and nothing after it, unless it gets a 400.
    if path == REMOTE_WRITE_PATH and status in (413, 422):
        status = 400
    return status, msgspec.json.encode(body)
