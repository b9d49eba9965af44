"""Servers of the tests' own, on loopback: PostgreSQL, files over HTTP, and one that never answers."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST, USER, PASSWORD = "127.0.0.1", "forecaster", "hunter2@/:%#Zq9"


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextlib.contextmanager
def postgres(programs):
    """Yields the port of a new server that asks for a password."""
    owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="forecast-pipeline-postgres-") as folder:
        if owner:
            shutil.chown(folder, owner)
        (secret := Path(folder, "password")).write_text(PASSWORD)
        secret.chmod(0o644)
        options = ["-U", USER, "--pwfile", secret, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N"]
        place = {"user": owner, "cwd": folder}
        subprocess.run([programs / "initdb", *options, "data"], check=True, capture_output=True, **place)
        with listening() as port:
            pass
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", str(port), "-k", "", "-F"]
        command += ["-c", "timezone=UTC", "-c", "log_min_messages=LOG", "-c", "lc_messages=C"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **place) as server:
            try:
                assert any("ready to accept connections" in line for line in server.stderr)
                threading.Thread(target=server.stderr.read, daemon=True).start()
                yield port
            finally:
                server.send_signal(signal.SIGINT)
                server.wait()


@contextlib.contextmanager
def listening():
    """Yields a port that takes connections and says nothing."""
    with socket.create_server((HOST, 0)) as server:
        yield server.getsockname()[1]


@contextlib.contextmanager
def refusing():
    """Yields a port that is held, and refuses connections."""
    with socket.socket() as server:
        server.bind((HOST, 0))
        yield server.getsockname()[1]


class Files(ThreadingHTTPServer):
    """Serves `content` at any path, to those who have the token. It records the methods asked for."""

    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.content, self.headers, self.asked = b"", {}, []
        self.url = f"http://{HOST}:{self.server_port}/load.csv?token=${{TEST_TOKEN}}"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.command)
        self.send_response(200 if self.path.endswith("token=Zq9-right") else 403)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass
