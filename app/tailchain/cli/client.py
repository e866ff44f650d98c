"""The HTTP client that commands use to reach a running service."""

import os
import time
from types import TracebackType
from typing import Annotated, Any, Self
from urllib.parse import quote

import typer
lazy import httpx

from tailchain.errors import BadInput, NotFound, TooLarge, TryAgain
lazy from tailchain.settings.config import load_config

UrlOption = Annotated[
    str | None,
    typer.Option(help="The service's address, or TAILCHAIN_URL.  [default: http://127.0.0.1:8000]"),
]
AssetArgument = Annotated[str, typer.Argument(help="The asset's name.")]
NoteOption = Annotated[str, typer.Option(help="Why; it is kept in the action log.")]

_REPLY_SECONDS = 120


class Client:
    """Adds the token, and retries while the service is overloaded or restarting."""

    def __init__(self, url: str | None = None, patience_seconds: float = 120) -> None:
        config = load_config(url=url)
        self.url = config.url or f"http://127.0.0.1:{config.port}"
        token = config.token or config.send_token or config.read_token
        headers = (
            {b"authorization": b"Bearer " + token.get_secret_value().encode()} if token else {}
        )
        try:
            if httpx.URL(self.url).scheme not in ("http", "https"):
                raise httpx.InvalidURL("it must start with http:// or https://")
        except httpx.InvalidURL as error:
            raise BadInput(f"{self.url!r} is not a service address: {error}") from None
        remote = httpx.URL(self.url).host not in ("127.0.0.1", "::1", "localhost")
        self._http = httpx.Client(
            base_url=self.url,
            headers=headers,
            timeout=_REPLY_SECONDS,
            trust_env=remote,  # a proxy set for the internet cannot reach this machine's loopback
        )
        self._patience_seconds = patience_seconds
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._http.close()

    @staticmethod
    def asset_path(asset: str, *rest: object) -> str:
        return "/".join(["/v1/assets", quote(asset, safe=""), *map(str, rest)])

    def get(self, path: str, **options: Any) -> Any:
        return self.request("GET", path, **options)

    def post(self, path: str, **options: Any) -> Any:
        return self.request("POST", path, **options)

    def request(self, method: str, path: str, **options: Any) -> Any:
        """The reply, parsed if it is JSON and as bytes if not. `options` are httpx's."""
        headers = {"content-type": "application/json", "idempotency-key": os.urandom(16).hex()}
        headers |= options.pop("headers", {})
        give_up = time.monotonic() + self._patience_seconds
        while True:
            try:
                reply = self._http.request(method, path, headers=headers, **options)
                # Its own stream points back at it, which would keep each sent body in memory.
                reply.stream = httpx.ByteStream(b"")
            except httpx.TransportError as error:
                problem = f"cannot reach Tailchain at {self.url} ({error})"
                if not self._has_answered:
                    raise TryAgain(f"{problem}: is `tailchain serve` running?") from None
            else:
                self._has_answered = True
                is_json = reply.headers.get("content-type", "").startswith("application/json")
                body = reply.json() if is_json and reply.content else reply.content
                if reply.is_success:
                    return body
                problem = f"{self.url} answered {reply.status_code} {reply.reason_phrase}"
                problem = body.get("error", problem) if isinstance(body, dict) else problem
                if reply.status_code not in (502, 503, 504):
                    raise {404: NotFound, 413: TooLarge}.get(reply.status_code, BadInput)(problem)
            if time.monotonic() > give_up:
                raise TryAgain(problem)
            time.sleep(1)
