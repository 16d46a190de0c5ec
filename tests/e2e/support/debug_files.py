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
    """A debuginfod server on loopback for server.files; a file of None never comes."""
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.server.files.get(self.path.split("/")[3], b"")
            if body is None:
                ended.wait()
                return
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *ignored):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as serving:
        threading.Thread(target=serving.serve_forever, args=(0.01,)).start()
        yield serving
        ended.set()
        serving.shutdown()
