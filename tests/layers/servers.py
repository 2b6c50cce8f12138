"""A real `vecbench serve`, and a go-between that adds faults to it."""

import http.client
import http.server
import json
import os
import subprocess
import threading

from support import SANITIZER_ENV, VECBENCH

SEARCH = "/api/vikingdb/data/search/vector"
UPSERT = "/api/vikingdb/data/upsert"
DELETE = "/api/vikingdb/data/delete"
FIELDS = [
    {"FieldName": "name", "FieldType": "string", "IsPrimaryKey": True},
    {"FieldName": "v", "FieldType": "vector", "Dim": 4},
    {"FieldName": "age", "FieldType": "int64"},
    {"FieldName": "weight", "FieldType": "float32"},
    {"FieldName": "new", "FieldType": "bool"},
    {"FieldName": "uri", "FieldType": "path"},
]


class Server:
    def __init__(self, folder, *arguments, env=None, prefix=()):
        self.process = subprocess.Popen(
            [*prefix, VECBENCH, "serve", "--data", folder, "--port", "0", *arguments],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **SANITIZER_ENV, **(env or {})},
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.rsplit(":", 1)[1])

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait() == 0
        self.process.stdout.close()

    def send(self, path, body=None, headers=None):
        """The status and the reply. A dict is sent as JSON, and anything else as it is."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()

    def call(self, path, body=None):
        status, reply = self.send(path, body)
        assert (status, reply["code"]) == (200, 0), reply
        return reply["data"]

    def create(self, metric="l2", fields=FIELDS):
        self.call("/CreateVikingdbCollection", {"CollectionName": "c", "Fields": fields})
        index = {"CollectionName": "c", "IndexName": "i", "VectorIndex": {"Distance": metric}}
        self.call("/CreateVikingdbIndex", index)
        return self

    def upsert(self, records):
        return self.call(UPSERT, {"collection_name": "c", "fields": records})

    def delete(self, ids):
        self.call(DELETE, {"collection_name": "c", "ids": ids})

    def search(self, vector=(0, 0, 0, 0), **more):
        return self.call(SEARCH, query(vector, **more))["data"]


def query(vector=(0, 0, 0, 0), **more):
    return {"collection_name": "c", "index_name": "i", "dense_vector": list(vector), **more}


class GoBetween(http.server.ThreadingHTTPServer):
    """Passes requests on, unless `meddle(path, body)` returns a status and a reply of its own."""

    def __init__(self, server, meddle):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
                status, reply = meddle(self.path, body) or server.send(self.path, body)
                text = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client that has timed out leaves a broken pipe."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
