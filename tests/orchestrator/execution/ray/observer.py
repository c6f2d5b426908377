"""Run a command behind a recording proxy, and print what it asked for and where it listened.

The proxy forwards nothing. It refuses to start unless loopback is the only network there is.
"""

import json
import os
import socketserver
import subprocess
import sys
import time
from pathlib import Path
from threading import Thread

import psutil

requests, listening = [], set()


class Recorder(socketserver.StreamRequestHandler):
    def handle(self):
        requests.append(self.rfile.readline().decode(errors="replace").strip())
        Path("requested").touch()
        self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")


if __name__ == "__main__":
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Recorder) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_address[1]}"
        env = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        command = subprocess.Popen(sys.argv[1:], env=os.environ | env, stdout=sys.stderr)
        while command.poll() is None:
            sockets = psutil.net_connections("tcp")
            listening |= {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
            time.sleep(0.5)
    hosts = {host for host, port in listening if port != proxy.server_address[1]}
    print(json.dumps({"requests": requests, "listening": sorted(hosts)}))
    sys.exit(command.returncode)
