"""A local file server that misbehaves on request."""

import hashlib
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self):
        mirror = self.server
        fault, amount = mirror.faults.pop(0) if mirror.faults else (None, None)
        mirror.requests.append((self.path, self.headers["Range"]))
        body = mirror.files.get(self.path.removeprefix("/moved"))
        if fault == "redirect":
            return self.reply(302, Location=amount or f"/moved{self.path}")
        if fault == "status" or body is None:
            return self.reply(amount if fault == "status" else 404)
        tag = f'"{hashlib.md5(body).hexdigest()}"'
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if asked and mirror.has_ranges and self.headers["If-Range"] in (None, tag):
            first = int(asked[1]) + (amount if fault == "shift" else 0)
            if first >= len(body):
                return self.reply(416)
            size, body = len(body), body[first : int(asked[2] or len(body)) + 1]
            span = f"bytes {first}-{first + len(body) - 1}/{size}"
            self.reply(206, len(body), ETag=tag, Content_Range=span)
        else:
            self.reply(200, len(body), ETag=tag)
        with suppress(ConnectionError):
            self.wfile.write(body[:amount] if fault in ("cut", "stall") else body)
        if fault == "stall":
            mirror.released.wait(60)


class Mirror(ThreadingHTTPServer):
    """Serves `files`. Each request takes the next of `faults`, a (kind, amount) pair."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.files, self.faults, self.requests = {}, [], []
        self.has_ranges = True
        self.released = threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
