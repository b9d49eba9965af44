"""Reports that open with a click. A browser follows no link from the UI to a file, so they are served."""

import os
import re
import threading
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

import dagster as dg

from forecast_pipeline.defs.history import is_own
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.progress import warn
from forecast_pipeline.storage.project import Dataset, Project

URL_VARIABLE = "FORECAST_PIPELINE_REPORTS_URL"
HOST = "127.0.0.1"  # neither the UI nor this has a login
PUBLISHED = re.compile(
    r"/(index\.html|[^/\\.][^/\\]*/((figures|tables)/)?[^/\\.][^/\\]*\.(html|csv|parquet|svg))"
)


def links(instance: dg.DagsterInstance, dataset: Dataset, **names: str) -> dict[str, dg.MetadataValue]:
    """To files in the dataset's output, if something serves them."""
    base = os.environ.get(URL_VARIABLE) or (is_own(dataset.project, instance) and _own_url(dataset.project))
    return {
        label: dg.MetadataValue.url(f"{base.rstrip('/')}/{quote(dataset.name)}/{name}")
        for label, name in names.items()
        if base
    }


def serve_reports(project: Project) -> ThreadingHTTPServer | None:
    """For as long as this process lives, unless the user serves them."""
    if os.environ.get(URL_VARIABLE):
        return None
    try:
        server = ThreadingHTTPServer((HOST, _port(project)), partial(_Published, directory=project.output))
    except OSError as error:
        warn(f"Links to reports will not open, since port {_port(project)} cannot be used: {error}.")
        return None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ[URL_VARIABLE] = _own_url(project)
    return server


def _port(project: Project) -> int:
    """Always the same, so that the links of earlier runs open too."""
    return 20_000 + int(fingerprint(str(project.root)), 16) % 10_000


def _own_url(project: Project) -> str:
    return f"http://{HOST}:{_port(project)}"


class _Published(SimpleHTTPRequestHandler):
    def send_head(self) -> BinaryIO | None:
        # By the host's name, since another site can point its own at this address.
        host = self.headers.get("Host", "").partition(":")[0]
        if host in (HOST, "localhost") and PUBLISHED.fullmatch(unquote(urlsplit(self.path).path)):
            return super().send_head()
        self.send_error(HTTPStatus.NOT_FOUND)
        return None

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
