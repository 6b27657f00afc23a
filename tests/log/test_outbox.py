import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from armwise.errors import InputError
from armwise_service.log.base import LogUnavailableError
from armwise_service.log.local_redis import free_port
from armwise_service.log.outbox import Outbox
from tests.support.service import eventually

WRITER = """
import resource, signal, sys
from pathlib import Path
from armwise_service.log.outbox import Outbox

outbox = Outbox(Path(sys.argv[1]), 1 << 20)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))  # to a writer, the same as a full disk
for line in sys.stdin:
    print(outbox.append(line.encode()), flush=True)
"""


def writer(storage):
    command = [sys.executable, "-c", WRITER, storage.settings.outbox_folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def logged(storage):
    return b"".join(entry.batch for entry in storage.log.entries())


def test_a_started_storage_drains_by_itself(storage):
    storage.start()
    assert storage.outbox.append(b"one\n")
    eventually(lambda: not storage.outbox.files())
    assert logged(storage) == b"one\n"


def test_a_living_process_keeps_its_file_and_a_killed_one_gives_it_up(embedded):
    with writer(embedded) as other:
        print("one", file=other.stdin, flush=True)
        assert other.stdout.readline() == "True\n"
        embedded.outbox.drain(embedded.log)
        assert (logged(embedded), list(embedded.outbox.batches())) == (b"", [b"one\n"])
        other.kill()
    embedded.outbox.drain(embedded.log)
    assert (logged(embedded), embedded.outbox.files()) == (b"one\n", [])


def test_a_line_torn_by_a_full_disk_is_reported_and_spoils_no_other(embedded):
    answers, _ = writer(embedded).communicate("first\nsecond\nthird\n")
    assert answers.split() == ["True", "False", "True"]
    embedded.outbox.drain(embedded.log)
    assert logged(embedded) == b"first\nthird\n"


def test_a_full_outbox_drops_the_newest_and_takes_events_again_once_drained(embedded):
    outbox = Outbox(embedded.settings.outbox_folder, limit_bytes=10)
    assert [outbox.append(b"abc\n") for _ in range(3)] == [True, True, False]
    outbox.drain(embedded.log)
    assert outbox.append(b"def\n")
    outbox.drain(embedded.log)
    assert logged(embedded) == b"abc\nabc\ndef\n"


def test_an_outage_loses_nothing_makes_few_files_and_bounds_all_processes_together(open_storage):
    down = open_storage(redis_url=f"redis://127.0.0.1:{free_port()}", outbox_mb=1)
    for _ in range(50):
        assert down.outbox.append(b"x" * 19_999 + b"\n")
        with pytest.raises(LogUnavailableError):
            down.outbox.drain(down.log)
    gauges = down.gauges()
    assert (gauges.log_up, gauges.outbox_bytes, len(down.outbox.files())) == (False, 1_000_000, 2)
    assert gauges.outbox_age_seconds > 0

    other = Outbox(down.settings.outbox_folder, 1 << 20)
    with pytest.raises(LogUnavailableError):
        other.drain(down.log)
    assert not other.append(b"x" * 99_999 + b"\n")

    down.outbox.release()
    elsewhere = open_storage("elsewhere")
    other.drain(elsewhere.log)
    assert logged(elsewhere).count(b"\n") == 50


def test_an_unwritable_folder_never_raises(tmp_path):
    (tmp_path / "outbox").touch()
    assert not Outbox(tmp_path / "outbox", 100).append(b"one\n")


def test_writers_and_drainers_at_once_pass_on_each_line_once(embedded):
    def write_and_drain(number):
        outbox = Outbox(embedded.settings.outbox_folder, 1 << 20)
        for line in range(40):
            assert outbox.append(b"%d-%d\n" % (number, line))
            outbox.drain(embedded.log)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_drain, range(4)))
    embedded.outbox.drain(embedded.log)
    lines = logged(embedded).split()
    assert len(lines) == len(set(lines)) == 160


def test_a_file_of_a_newer_format_is_refused_and_kept(embedded):
    newer = embedded.settings.outbox_folder / "1-ab.v99.jsonl"
    newer.write_text("{}\n")
    with pytest.raises(InputError, match="newer format"):
        embedded.outbox.drain(embedded.log)
    assert newer.exists()
