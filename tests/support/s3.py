"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import re
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from pyarrow import fs

from armwise_service.log.local_redis import free_port
from tests.support.needs import program
from tests.support.service import eventually

KEY, SECRET = "test-key", "test-secret"


@contextmanager
def start_s3(folder):
    """Gives its endpoint. Inside, the environment makes s3://armwise its bucket."""
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "List", "Write"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        program("weed"),
        *[
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-dir=.",
        ],
        *["-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3", "-filer.localSocket=f"],
        *["-master.volumeSizeLimitMB=16", "-volume.max=32", "-volume.minFreeSpace=0"],
        *["-master.peers=none", "-master.electionTimeout=100ms"],
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def takes_files():
        s3 = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )
        with suppress(OSError):
            s3.create_dir("armwise")
            with s3.open_output_stream("armwise/ready") as file:
                file.write(b"ready")
            return True
        return False

    with (folder / "weed.log").open("w") as output, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            eventually(takes_files, timeout=90)
            yield endpoint
        finally:
            process.kill()
            process.wait()


class _CountingProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.s3_port = port
        # Each request's method and target.
        self.requests = []

    def location(self, path):
        """An archive that is reached through this proxy."""
        endpoint = f"127.0.0.1:{self.server_address[1]}"
        return f"s3://{KEY}:{SECRET}@armwise/{path}?endpoint_override={endpoint}&scheme=http"

    def paid(self):
        """How many requests wrote, deleted or listed."""
        return sum(m not in ("GET", "HEAD") or "list-type=" in path for m, path in self.requests)

    def downloads(self):
        """The event file of each GET."""
        return [path for m, path in self.requests if m == "GET" and path.endswith(".parquet")]


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, address = self.request, ("127.0.0.1", self.server.s3_port)
        with suppress(OSError), socket.create_connection(address) as s3:
            while True:
                source = select.select([client, s3], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                # A client waits for each reply, so a request begins what is read.
                if source is client and (line := re.match(rb"([A-Z]+) (/\S*) HTTP/", data)):
                    self.server.requests.append((line[1].decode(), line[2].decode()))
                (s3 if source is client else client).sendall(data)


@contextmanager
def counting(endpoint):
    """A loopback proxy before the server, which notes every request."""
    with _CountingProxy(int(endpoint.rpartition(":")[2])) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
