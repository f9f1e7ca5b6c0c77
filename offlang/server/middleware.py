"""Request validation that runs before the body is parsed."""

import secrets
from typing import Any

from starlette.datastructures import URL, Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from offlang.server import is_loopback


class RequestValidationMiddleware:
    """ASGI middleware that checks authentication, `Content-Type` and `Content-Length`.

    Args:
        app: The wrapped application.
        api_key: Key that each POST request must send. If `None`, the `Host` header must be a loopback name instead.
        max_bytes: Maximum `Content-Length`.
    """

    def __init__(self, app: ASGIApp, api_key: str | None, max_bytes: int) -> None:
        self.app = app
        self.api_key = api_key
        self.max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (rejection := self._find_rejection(scope)):
            status_code, detail = rejection
            headers = {"WWW-Authenticate": "Bearer"} if status_code == 401 else {}
            return await JSONResponse({"detail": detail}, status_code, headers)(scope, receive, send)
        return await self.app(scope, receive, send)

    def _find_rejection(self, scope: Any) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        # The Host check prevents DNS rebinding, by which a web page could reach an unauthenticated loopback server.
        if self.api_key is None and not is_loopback(_get_hostname(scope)):
            return 403, "Without an API key, the Host header must be localhost or a loopback address."
        if scope["method"] != "POST":
            return None
        received_key = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        if self.api_key and not secrets.compare_digest(received_key.encode(), self.api_key.encode()):
            return 401, "Send the API key, as Authorization: Bearer KEY or X-API-Key: KEY."
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return 415, "Send JSON, with Content-Type: application/json."
        if int(headers.get("content-length", 0)) > self.max_bytes:  # FastAPI's 413 response omits the limit.
            return 413, f"The request body exceeds the limit of {self.max_bytes:,} bytes."
        return None


def _get_hostname(scope: Scope) -> str:
    try:
        return URL(scope=scope).hostname or ""
    except ValueError:
        return ""
