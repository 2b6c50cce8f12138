"""An OpenAI-compatible endpoint on loopback whose replies and faults a test decides."""

import contextlib
import json
import threading
import time
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


def vector_of(text, dim=8):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=dim).astype(np.float32)


def embeddings(texts, dim=8):
    """Last first, as only the index says where a vector belongs. A word is a token."""
    rows = [
        {"index": i, "embedding": vector_of(text, dim).tolist()} for i, text in enumerate(texts)
    ]
    return {"data": rows[::-1], "usage": {"prompt_tokens": len(" ".join(texts).split())}}


def completion(text, ending="stop", tokens=(100, 3)):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": ending}
    usage = dict(zip(("prompt_tokens", "completion_tokens"), tokens, strict=False))
    return {"choices": [choice], "usage": usage}


@dataclass
class Fault:
    """A status of 0 drops the connection."""

    status: int
    text: str = "refused"
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    body: dict
    key: str | None
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, body, self.headers["Authorization"], time.time())
        self.server.requests.append(request)
        reply = self.server.answer(body)
        if not isinstance(reply, Fault):
            reply = Fault(200, json.dumps(reply))
        self.close_connection = not reply.status
        with contextlib.suppress(ConnectionError):
            if reply.status:
                self.send_response(reply.status)
                for header in {**reply.headers, "Content-Length": len(reply.text.encode())}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.text.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def fake_endpoint(answer=lambda body: embeddings(body["input"])):
    """`answer` turns a request's body into a reply or a Fault. Has `url` and `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
