"""The HTTP inference server."""

import ipaddress
import logging
import os
import socket
from pathlib import Path

from common.errors import InputError, require_extra
from offlang.model.model import Model, resolve_model

API_KEY_VARIABLE = "OFFLANG_API_KEY"
MIN_API_KEY_LENGTH = 8
MAX_CONNECTIONS = 512

logger = logging.getLogger("offlang")


def serve(model: Model | str | Path, host: str = "127.0.0.1", port: int = 8000, api_key: str | None = None) -> None:
    """Serve a model over HTTP until interrupted.

    Args:
        model: A fitted `Model`, or its directory.
        host: Address to bind. A non-loopback address requires an API key.
        port: Port to bind. 0 selects a free port.
        api_key: Key that each POST request must send. Defaults to `OFFLANG_API_KEY`.
    """
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve", "Serving")
    import uvicorn

    from offlang.server.app import create_app

    api_key = api_key or os.environ.get(API_KEY_VARIABLE) or None
    if api_key is None and not is_loopback(host):
        raise InputError(
            f"--host {host!r} is not a loopback address, so it requires an API key. Set {API_KEY_VARIABLE}."
        )
    if api_key and not (len(api_key) >= MIN_API_KEY_LENGTH and api_key.isascii() and api_key.isprintable()):
        raise InputError(f"The API key must consist of at least {MIN_API_KEY_LENGTH} printable ASCII characters.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from error
    with listener:
        # asyncio sets TCP_NODELAY only on sockets that it creates.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(resolve_model(model), api_key)
        logger.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        # The access log would record query strings, which may contain user text.
        config = uvicorn.Config(app, log_level="warning", access_log=False, limit_concurrency=MAX_CONNECTIONS)
        uvicorn.Server(config).run([listener])


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
