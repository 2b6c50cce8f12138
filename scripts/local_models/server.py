"""An OpenAI-compatible endpoint with two small models, for trials and tests on this machine."""

import argparse
import contextlib
import json
import os
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import minilm
import smollm

MAX_REQUEST_BYTES = 16 << 20
USUAL_MAX_TOKENS = 256


class Refusal(Exception):
    """An HTTP status, and the cause."""


def embeddings(model: minilm.Embedder, request: dict) -> dict:
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    vectors, tokens = model.embed(texts)
    rows = enumerate(vectors.tolist())
    return {
        "object": "list",
        "data": [{"object": "embedding", "index": i, "embedding": row} for i, row in rows],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def chat(model: smollm.Chatter, request: dict) -> dict:
    prompt = model.prompt(request["messages"])
    room = model.max_context - len(prompt)
    if room <= 0:
        raise Refusal(400, f"the prompt has {len(prompt)} tokens; the limit is {model.max_context}")
    limit = min(request.get("max_tokens") or USUAL_MAX_TOKENS, room)
    text, tokens, ended = model.reply(prompt, limit)
    message = {"role": "assistant", "content": text}
    usage = {"prompt_tokens": len(prompt), "completion_tokens": tokens}
    return {
        "object": "chat.completion",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "stop" if ended else "length"}
        ],
        "usage": {**usage, "total_tokens": sum(usage.values())},
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    routes: dict = {}  # path -> the model's name, and what answers a request
    one_at_a_time = threading.Lock()  # each request already uses every thread

    def answer(self) -> dict:
        size = int(self.headers["Content-Length"])
        if not 0 <= size <= MAX_REQUEST_BYTES:
            self.close_connection = True
            raise Refusal(413, f"a request may have {MAX_REQUEST_BYTES} bytes")
        request = json.loads(self.rfile.read(size))
        if self.path not in self.routes:
            raise Refusal(404, f"the routes are {' and '.join(self.routes)}")
        name, serve = self.routes[self.path]
        if request["model"] != name:
            raise Refusal(404, f"the only model on this route is {name}")
        with self.one_at_a_time:
            return {"model": name, **serve(request)}

    def do_POST(self) -> None:
        try:
            status, reply = 200, self.answer()
        except Refusal as refusal:
            status, reply = refusal.args[0], {"error": {"message": refusal.args[1]}}
        except (LookupError, TypeError, ValueError) as fault:
            status, reply = 400, {"error": {"message": f"malformed request: {fault!r}"}}
        body = json.dumps(reply).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/endpoint", description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 takes a free one")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    try:
        server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    except (OSError, OverflowError) as failure:
        raise SystemExit(f"cannot listen on port {options.port}: {failure}") from None
    Handler.routes = {  # loaded now, or the first request's time would include it
        "/v1/embeddings": (minilm.NAME, partial(embeddings, minilm.Embedder(options.threads))),
        "/v1/chat/completions": (smollm.NAME, partial(chat, smollm.Chatter(options.threads))),
    }
    url = f"http://127.0.0.1:{server.server_port}/v1"
    print(f"serving {minilm.NAME} and {smollm.NAME} at {url}", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
