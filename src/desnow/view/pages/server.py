"""Handing a page to the user's browser, without a file.

A browser from a Snap or a Flatpak cannot read the temporary folder or hidden ones, but any browser
can reach the loopback address.
"""

import os
import secrets
import socket
import sys
import threading
import webbrowser
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

_LOOPBACK = "127.0.0.1"
_PATIENCE = 60.0  # Seconds for the browser to ask. A Snap's first start can take half a minute.
_POLL = 0.05  # Seconds after which the server notices that it is to stop.


def show_in_browser(page: bytes) -> bool:
    """Serve a page once, at a secret address, to this user alone. Says whether it was taken."""
    path, taken = f"/{secrets.token_urlsafe()}", threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            knows_address = secrets.compare_digest(self.path.encode(), path.encode())
            if taken.is_set() or not (knows_address and _is_own(self.connection)):
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page)
            taken.set()

        def log_message(self, format: str, *args: object) -> None:
            """Standard error is for the command's own notes."""

    with ThreadingTCPServer((_LOOPBACK, 0), Handler) as server:
        server.daemon_threads = True  # A browser opens connections that it never uses.
        threading.Thread(target=server.serve_forever, args=(_POLL,), daemon=True).start()
        try:
            address = f"http://{_LOOPBACK}:{server.server_address[1]}{path}"
            return webbrowser.open(address) and taken.wait(_PATIENCE)
        finally:
            server.shutdown()


def _is_own(connection: socket.socket) -> bool:
    """On Linux, every user can read the secret address in the browser's command line."""
    return sys.platform != "linux" or user_of(connection) == os.geteuid()


def user_of(connection: socket.socket) -> int | None:
    """Who owns the other end of a connection on this machine, by the kernel's table of sockets."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (connection.getpeername(), connection.getsockname())
    ]
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, local, remote, state, _, _, _, user, *_ = line.split()
        if [local, remote] == ends and state == "01":  # Established. A closed one has no owner.
            return int(user)
    return None
