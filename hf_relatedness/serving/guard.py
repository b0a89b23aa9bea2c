"""What every request must pass, for the playground as for the API."""

import base64
import re
import secrets
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_relatedness.serving.address import is_loopback
from hf_relatedness.serving.chat_api import refusal

LARGEST_BODY = 2**18  # bytes

_HOST = re.compile(r"(?:https?://)?(?:\[([^\]]+)\]|([^:/]+))(?::\d+)?")
# Gradio also has routes that store, read and fetch files. The playground needs none of them.
_GRADIO_IN_USE = re.compile(r"/gradio_api/(?:queue/(?:join|data)|cancel|info/?|heartbeat/[\w-]+|app_id/?)")


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app = app
        self._key = api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None
        if response := self._refusal(scope["path"], Headers(scope=scope)):
            return await response(scope, receive, send)
        body, is_whole = bytearray(), False
        while not is_whole:  # counted as it comes, since a client need not state its length
            if (message := await receive())["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            is_whole = not message.get("more_body")
            if len(body) > LARGEST_BODY:
                too_large = refusal(413, "too_large", f"a request may have {LARGEST_BODY:,} bytes at most")
                return await too_large(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        host, origin = _host_name(headers.get("host", "")), headers.get("origin")
        # Any web page can make a browser send requests here, also under a name of its own that points at loopback.
        if origin is not None and not (_host_name(origin) == host or is_loopback(_host_name(origin))):
            return refusal(403, "forbidden", "requests from other sites are refused")
        if self._key is None and not is_loopback(host):
            return refusal(403, "forbidden", "without an API key, this server answers only as localhost")
        if self._key is not None and not secrets.compare_digest(_offered_key(headers), self._key.encode()):
            challenge = "Bearer" if path.startswith("/v1/") else 'Basic realm="Any name, and the API key"'
            return refusal(401, "invalid_api_key", "the API key is missing or wrong", {"WWW-Authenticate": challenge})
        if path.startswith("/gradio_api/") and not _GRADIO_IN_USE.fullmatch(path):
            return refusal(404, "not_found", "no such page")
        return None


def _host_name(address: str) -> str:
    found = _HOST.fullmatch(address.lower())
    return (found[1] or found[2]) if found else ""


def _offered_key(headers: Headers) -> bytes:
    """A client's bearer token, or the password that a browser asked for."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
