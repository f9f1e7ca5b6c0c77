"""A file server on loopback that can misbehave."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server:
    """Serves `files` by path, or by absolute URL as an HTTP proxy does.

    `failure` is None, "cut", "altered", "gone" or an HTTP status. The next requests take theirs from `queued_failures`.
    """

    def __init__(self):
        self.files, self.requests, self.failure = {}, [], None
        self.queued_failures = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner = self.server.owner
        owner.requests.append(self.path)
        failure = owner.queued_failures.pop(0) if owner.queued_failures else owner.failure
        if isinstance(failure, int):
            self.send_error(failure)
            return
        if failure == "gone" or self.path not in owner.files:
            self.send_error(404)
            return
        content = owner.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "altered": content[::-1]}.get(failure, content))

    def log_message(self, *arguments):
        pass
