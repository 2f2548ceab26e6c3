"""Who may ask. Without a token that is this machine's own programs, and the service's own page."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1 << 20
_OPEN = (
    "/",
    "/health",
    "/ready",
    "/docs",
    "/openapi.json",
)  # and the page's files: none has anything of the model
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal, body, is_whole = self._refusal(scope, Headers(scope=scope)), bytearray(), False
        while not refusal and not is_whole:
            message = await receive()
            body += message.get("body", b"")
            is_whole = not message.get("more_body")
            if len(body) > MOST_BYTES:
                refusal = 413, f"The body is over {MOST_BYTES:,} bytes, which is the limit."
        if refusal:
            headers = {"www-authenticate": "Bearer"} if refusal[0] == 401 else None
            return await JSONResponse({"error": refusal[1]}, refusal[0], headers)(
                scope, receive, send_guarded
            )
        waiting = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Message:
            return waiting.pop() if waiting else await receive()

        return await self._app(scope, receive_again, send_guarded)

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host, is_open = headers.get("host", ""), scope["path"] in _OPEN or scope["path"].startswith("/page/")
        if self._token:
            given = headers.get("authorization", "").encode("latin-1")
            if not is_open and not secrets.compare_digest(given, f"Bearer {self._token}".encode()):
                return 401, "The token is missing or wrong. Send it as  Authorization: Bearer TOKEN"
        elif not is_loopback(_host_name(host)):  # another site can point its own name at this machine
            return 403, "Without a token, this service answers only to localhost."
        elif headers.get("origin", f"//{host}").partition("//")[2] != host or (
            headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_open
        ):
            return 403, "Another site's page may not use this service."
        if (
            scope["method"] == "POST"
            and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json"
        ):
            return 415, "Send JSON, with  Content-Type: application/json"
        return None


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
