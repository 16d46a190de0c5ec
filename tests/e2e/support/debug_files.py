"""Separate debug files, and a stand-in for debuginfod."""
import contextlib
import http.server
import threading

from support.made_up import tool


def split(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


def served_by(port, folder, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(folder / "downloads"), **more}


@contextlib.contextmanager
def debuginfod():
    """A debuginfod server on loopback for server.files, by kind or build id. A file of None never
    comes. While server.at_full_speed is clear, the others come a byte at a time."""
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            build_id, kind = self.path.split("/")[2:4]
            body = self.server.files.get(build_id, self.server.files.get(kind, b""))
            if body is None:
                ended.wait()
                return
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            while body and not self.server.at_full_speed.wait(0.1):
                self.wfile.write(body[:1])
                body = body[1:]
            self.wfile.write(body)

        def log_message(self, *ignored):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as serving:
        serving.at_full_speed = threading.Event()
        serving.at_full_speed.set()
        serving.handle_error = lambda *_: None  # a client that gave up
        threading.Thread(target=serving.serve_forever, args=(0.01,)).start()
        yield serving
        ended.set()
        serving.at_full_speed.set()
        serving.shutdown()
