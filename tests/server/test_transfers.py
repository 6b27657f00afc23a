"""`import --url` and `export --url`, from a machine that has only the address and the admin key."""

import json
import os
import signal
import socket
from pathlib import Path
from random import Random

import pyarrow.parquet
import pytest

from armwise.errors import InputError
from armwise_service.cli.event_transfer import download_events, upload_events
from armwise_service.cli.main import app
from armwise_service.web.transfer_limits import MAX_UPLOAD_BYTES
from tests.support.cli import armwise
from tests.support.logs import event, purchase, table_of
from tests.support.redis import start_redis
from tests.support.service import Service, definition, eventually
from tests.web.helpers import detail, status_of

# As JSON, more than the pipe and the sockets between the command and its client can hold.
VISITS = 3000
NOWHERE = Path("no-such-folder")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With `VISITS` visits and one order, which were uploaded."""
    folder, draw = tmp_path_factory.mktemp("transfers"), Random(1)
    (folder / "tmp").mkdir()
    env, args = {"TMPDIR": str(folder / "tmp")}, ["--client-seconds", 2]
    events = [purchase("u", 0, 9.5, id="o")] + [
        event("visit", f"u{n}", 0, id="v", properties={"p": draw.randbytes(2000).hex()})
        for n in range(VISITS)
    ]
    with (
        start_redis(folder / "redis") as redis,
        Service(folder, redis.url, worker=False, env=env, args=args) as service,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("ARMWISE_ADMIN_KEY", service.keys["admin"])
        assert upload(service, events)["events"] == VISITS + 1
        yield service
        assert "Traceback" not in service.output()
        service.kill()  # an orderly stop takes seconds, and has tests of its own


def upload(service, events, dry_run=False):
    pyarrow.parquet.write_table(table_of(events), file := service.folder / "sent.parquet")
    return json.loads(upload_events(service.url, NOWHERE, file, dry_run=dry_run))


def uploads_on_disk(service):
    return list((service.folder / "tmp").rglob("*.parquet"))


def exporting(service):
    return [pid for pid, command in service.pids().items() if " export " in command]


def open_upload(service, length):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    head = f"Host: x\r\nAuthorization: Bearer {service.keys['admin']}\r\nContent-Length: {length}"
    connection.sendall(f"POST /v1/archive/import HTTP/1.1\r\n{head}\r\n\r\n".encode())
    return connection


def test_what_was_uploaded_comes_back_and_a_dry_run_does_not(service, tmp_path):
    assert upload(service, [purchase("dry", 0, 1.0, id="o")], dry_run=True)["events"] == 1
    laptop = {"env": {"ARMWISE_ADMIN_KEY": service.keys["admin"]}, "cwd": tmp_path}
    armwise("export", "--url", service.url, "--type", "conversion", "--out", "o.parquet", **laptop)
    orders = pyarrow.parquet.read_table(tmp_path / "o.parquet", columns=["user", "value"])
    assert orders.to_pylist() == [{"user": "u", "value": 9.5}]
    assert list(tmp_path.iterdir()) == [tmp_path / "o.parquet"]
    assert uploads_on_disk(service) == []
    for maps in (Path(f"/proc/{pid}/maps") for pid in service.web_worker_pids()):
        assert not maps.exists() or not any(n in maps.read_text() for n in ("duckdb", "pyarrow"))


def test_the_variable_alone_does_not_send_an_export_to_the_service(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [n for n in os.environ if n.startswith("ARMWISE_") and not n.endswith("_KEY")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ARMWISE_URL", service.url)
    with pytest.raises(InputError, match=r"\.armwise"):
        app(["export"], standalone_mode=False)


@pytest.mark.parametrize(
    "command", [["import", "events.csv", "--url", ""], ["export", "--url", " "]]
)
def test_a_blank_url_is_refused(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ARMWISE_ADMIN_KEY", raising=False)
    (tmp_path / "events.csv").touch()
    with pytest.raises(InputError, match="--url is blank"):
        app(command, standalone_mode=False)


def test_an_export_that_dies_on_the_way_is_an_error_and_holds_up_only_other_transfers(service):
    service.launch(definition("busy"))
    pieces = download_events(service.url, NOWHERE, "jsonl", ["visit"])
    assert next(pieces).startswith(b"{")
    assert service.assign("busy", "u")["enrolled"]
    for _ in range(4):  # whichever worker takes it
        refused = service.get("/v1/archive/export", headers={"Connection": "close"})
        assert "another import or export" in detail(refused, 429)
    [child] = exporting(service)
    os.kill(child, signal.SIGKILL)
    with pytest.raises(InputError, match="broke off"):
        list(pieces)


def test_a_client_that_leaves_ends_its_export(service):
    pieces = download_events(service.url, NOWHERE, "jsonl", [])
    next(pieces)
    assert exporting(service)
    pieces.close()
    eventually(lambda: not exporting(service))
    eventually(lambda: service.post("/v1/archive/import", b"").status == 400)


def test_the_commands_error_comes_back_without_the_services_paths(service):
    said = detail(service.post("/v1/archive/import", b"PAR1 and no more"), 400)
    assert "upload.parquet" in said
    assert str(service.folder) not in said
    assert uploads_on_disk(service) == []


def test_an_upload_that_is_too_large_cut_short_or_stalled_leaves_nothing(service):
    with open_upload(service, MAX_UPLOAD_BYTES + 1) as connection:
        assert status_of(connection) == 413
    for ends, status in [(True, 400), (False, 408)]:
        with open_upload(service, 10**6) as connection:
            connection.sendall(b"PAR1".ljust(10**5))
            [held] = eventually(lambda: uploads_on_disk(service))
            assert held.parent.stat().st_mode & 0o077 == 0
            if ends:
                connection.shutdown(socket.SHUT_WR)
            assert status_of(connection) == status
        assert uploads_on_disk(service) == []


def test_bad_requests_are_refused_by_name(service, monkeypatch):
    for key in ("app", "read"):
        assert "admin" in detail(service.get("/v1/archive/export", key=key), 403)
        assert "admin" in detail(service.post("/v1/archive/import", b"PAR1", key=key), 403)
    assert "`format`" in detail(service.get("/v1/archive/export?format=xml"), 400)
    assert "`type`" in detail(service.get("/v1/archive/export?type=order"), 400)
    assert "`dry-run`" in detail(service.post("/v1/archive/import?dry-run=true", b"PAR1"), 400)
    assert "not Parquet" in detail(service.post("/v1/archive/import", b"user,type\n"), 400)
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as old:
        key = service.keys["admin"]
        old.sendall(
            f"GET /v1/archive/export HTTP/1.0\r\nAuthorization: Bearer {key}\r\n\r\n".encode()
        )
        assert status_of(old) == 505
    monkeypatch.setenv("ARMWISE_ADMIN_KEY", service.keys["read"])
    with pytest.raises(InputError, match="check ARMWISE_ADMIN_KEY"):
        list(download_events(service.url, NOWHERE, "csv", []))


def test_a_laptop_imports_a_table_as_it_is_and_again_only_what_is_new(service, tmp_path):
    rows = ["buyer,date,order,amount", "b,2026-03-02,1,5", "b,2026-03-02,1,7", "c,soon,2,1"]
    (tmp_path / "orders.csv").write_text("\n".join(rows))
    options = ["--type", "purchase", "--column", "user=buyer", "--url", service.url, "--json"]
    env = {"ARMWISE_ADMIN_KEY": service.keys["admin"]}
    first, again = (
        json.loads(armwise("import", "orders.csv", *options, env=env, cwd=tmp_path).stdout)
        for _ in range(2)
    )
    assert (first["events"], first["revenue"], first["bad"]) == (1, {"": 12}, 1)
    assert first["bad_examples"][0].startswith("orders.csv, line 4: `date` is 'soon'")
    assert (again["events"], again["known"]) == (0, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]
