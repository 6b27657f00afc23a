"""A real PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from armwise_service.log.local_redis import free_port
from tests.support.needs import program

PASSWORD = "s3cret-of-the-test"


@contextmanager
def start_postgres():
    """Gives the URL of its database."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    programs = Path(debians[-1] if debians else program("postgres")).resolve().parent
    # It refuses to run as root, and no other user can enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "-U", "shop", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        try:
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
