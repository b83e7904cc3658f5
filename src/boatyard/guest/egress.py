"""The sandbox's only way out: a proxy port whose connections are carried over the link. The worker decides the rest."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from threading import Semaphore

from .link import Link, Stream
from .processes import in_background
from .protocol import CANCEL, CHUNK, MAX_STREAMS, frame

PORT = 3128
PATIENCE_SECONDS = 60
"""How long a new connection waits for a worker, so that a restart of the server only delays a download."""
CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
    *("CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY", "DENO_CERT"),
)


class Egress:
    def __init__(self, scratch: Path) -> None:
        self._certificate = scratch / "ca.pem"
        self._listener = socket.create_server(("127.0.0.1", PORT if os.getpid() == 1 else 0), backlog=1024)
        self._places = Semaphore(MAX_STREAMS // 2)
        self.link: Link | None = None
        in_background(self._accept)

    def variables(self, certificate: str) -> dict[str, str]:
        """What makes programs use the proxy, and trust the certificates that it signs."""
        self._certificate.write_text(certificate)
        proxy = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        lower = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "localhost,127.0.0.1,::1"}
        upper = {name.upper(): value for name, value in lower.items()}
        return {**lower, **upper, **dict.fromkeys(CA_VARIABLES, str(self._certificate)), "NODE_USE_ENV_PROXY": "1"}

    def _accept(self) -> None:
        while self._places.acquire():
            try:
                in_background(self._carry, self._listener.accept()[0])
            except (OSError, RuntimeError):  # out of descriptors or threads, for now
                self._places.release()
                time.sleep(0.1)

    def _carry(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (self.link and self.link.is_open) and time.monotonic() < deadline:
            time.sleep(0.1)
        with suppress(OSError, RuntimeError):
            if link := self.link:
                stream = link.open({"op": "egress"})
                try:
                    in_background(_upload, connection, stream)
                    for data in stream:
                        connection.sendall(data)
                finally:
                    link.streams.pop(stream.number, None)
                    link.write(frame(CANCEL, stream.number))
        with connection, suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        self._places.release()


def _upload(connection: socket.socket, stream: Stream) -> None:
    with suppress(OSError):
        while data := connection.recv(CHUNK):
            stream.send(data)
    stream.end()
