"""A stand-in for Grafana Pyroscope and Parca on loopback, which refuses what they would refuse."""
import base64
import collections
import http.server
import json
import re
import ssl
import threading
import time

from support.pprof import Pprof

PYROSCOPE, PARCA = "/push.v1.PusherService/Push", "/api/profiles/writeraw"
Stored = collections.namedtuple("Stored", "labels profile headers")


def read_request(path, body):
    series, = json.loads(body.decode("utf-8"))["series"]
    pairs = series["labels"]["labels"] if path == PARCA else series["labels"]
    labels = {pair["name"]: pair["value"] for pair in pairs}
    assert "__name__" in labels and len(labels) == len(pairs) <= 30
    for name, value in labels.items():
        assert re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII) and len(value.encode()) <= 2048
    sample, = series["samples"]
    profile = Pprof(base64.b64decode(sample["rawProfile"], validate=True))
    assert profile.size <= 2000000 and len(profile.samples) <= 16000
    assert -3600 < profile.time_ns / 1e9 - time.time() < 600
    assert not any("-" in name for name, _ in profile.types)
    assert all(len(each.stack) <= 1000 and not labels.keys() & each.labels
               for each in profile.samples)
    return labels, profile


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def judge(self, store, body):
        if store.script:
            return store.script.pop(0)
        if store.status:
            return store.status, {}
        if self.headers["Authorization"] != store.authorization:
            return 401, {}
        if self.path not in (PYROSCOPE,
                             PARCA) or self.headers["Content-Type"] != "application/json":
            return 404, {}
        try:
            store.stored.append(Stored(*read_request(self.path, body), self.headers))
        except (AssertionError, KeyError, TypeError, ValueError) as fault:
            store.faults.append(fault)
            return 400, {}
        return 200, {}

    def do_POST(self):
        store = self.server.store
        body = self.rfile.read(int(self.headers["Content-Length"]))
        store.arrivals.append(time.monotonic())
        store.answering.wait()
        status, headers = self.judge(store, body)
        self.send_response(status)
        for header in {**headers, "Content-Length": "2"}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"{}")


class ProfileStore:
    """script is answers to give first, each a status and headers; status is one to give always."""

    def __init__(self, certificate=None):
        self.stored, self.faults, self.arrivals, self.script = [], [], [], []
        self.authorization = self.status = None
        self.answering = threading.Event()
        self.answering.set()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.store = self
        self.server.handle_error = lambda *_: None  # a client that gave up
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def count(self, leaf):
        return sum(each.profile.count(leaf) for each in self.stored)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.server.shutdown()
        self.server.server_close()
        assert not self.faults
