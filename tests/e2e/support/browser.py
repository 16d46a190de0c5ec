"""Drives headless Chromium through its DevTools pipe."""
import base64
import json
import os
import select
import shutil

import pytest

from support.runner import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
KEY_CODES = {"Enter": 13, "Escape": 27, "Backspace": 8}
SHIFT = 8


class Browser:
    """One tab. Chromium reads commands from descriptor 3 and answers on 4."""

    def __init__(self, run):
        program = shutil.which("chromium") or pytest.skip("chromium is not installed")
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = run.start("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh",
                                 program, *flags, f"--user-data-dir={run.folder}/chromium",
                                 stdin=-1, text=False, bufsize=0)
        self.unread, self.count, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, fragment=""):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri() + fragment)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert not self.seen("Runtime.exceptionThrown") and "exceptionDetails" not in answer, \
            (answer, self.seen("Runtime.exceptionThrown"))
        return answer["result"].get("value")

    def text(self, id):
        return self.evaluate(f"document.getElementById('{id}').textContent")

    def box(self, id):
        return self.evaluate(f"document.getElementById('{id}').getBoundingClientRect().toJSON()")

    def choose(self, id, start):
        """Picks the option of a menu whose text starts so."""
        self.evaluate(f"""{{ const menu = document.getElementById('{id}');
            menu.value = [...menu.options].find(o => o.text.startsWith({json.dumps(start)})).value;
            menu.dispatchEvent(new Event('change')); }}""")

    def press(self, *keys, modifiers=0):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers,
                          text=key if len(key) == 1 and kind == "keyDown" else "",
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def mouse(self, kind, x, y, button="left"):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1)

    def drag(self, start, end=None):
        """Without an end, it is a click."""
        self.mouse("mousePressed", *start)
        if end:
            self.mouse("mouseMoved", *end)
        self.mouse("mouseReleased", *(end or start))

    def hover(self, x, y):
        """The text of the tooltip at that point."""
        self.mouse("mouseMoved", x, y, "none")
        return self.evaluate("document.getElementById('tooltip').innerText")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self):
        """Chromium ends when its pipe does."""
        self.process.stdin.close()
        self.process.wait(60)

    def wait_for(self, script):
        return wait_until(lambda: self.evaluate(script), script)
