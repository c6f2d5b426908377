"""MLflow servers on loopback, sound and otherwise."""

import threading
from base64 import b64encode
from contextlib import chdir, closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orchestrator.tracking.destination import Destination
from orchestrator.tracking.viewer import end, free_port, serve


@contextmanager
def served(uri, folder):
    port = free_port(0)
    with chdir(folder):  # where it keeps artifacts
        process = serve(Destination(uri, ""), port)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        end(process)


class Unreliable(ThreadingHTTPServer):
    """Stands before a real server. `fault(path)` names what goes wrong with a request,
    or is the answer to it.
    """

    def __init__(self, real):
        super().__init__(("127.0.0.1", 0), Relay)
        self.real = real.removeprefix("http://")
        self.address = f"127.0.0.1:{self.server_port}"
        self.uri = f"http://{self.address}"
        self.fault = lambda path: None
        self.login = None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        front = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = front.fault(self.path)
        if front.login and self.headers["Authorization"] != basic(front.login):
            return self.answer(401, b"Who are you?")
        if isinstance(fault, bytes):
            return self.answer(200, fault)
        if fault == "error":
            return self.answer(500, b"Out of order")
        if fault == "stall":
            return front.released.wait()
        with closing(HTTPConnection(front.real)) as real:
            real.request(self.command, self.path, body, dict(self.headers))
            reply = real.getresponse()
            status, text = reply.status, reply.read()
        if fault == "lose the reply":
            return self.answer(502, b"Bad gateway")
        if fault == "withhold the reply":
            return front.released.wait()
        return self.answer(status, text)

    do_GET = do_POST = do_PUT = relay

    def answer(self, status, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def basic(login):
    return "Basic " + b64encode(login.encode()).decode()
