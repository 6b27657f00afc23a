"""The catalogue in a running service: in over HTTP and by command, out in reports and backups."""

import time

import msgspec
import pyarrow as pa

from armwise.files.catalogue import read_catalogue_file
from armwise.model.events import Event
from armwise_service.archive.archive import Archive
from armwise_service.archive.backup import back_up
from armwise_service.archive.catalogue import StoredCatalogue, import_catalogue
from armwise_service.log.batches import encode_batch
from armwise_service.settings import Settings
from armwise_service.worker.reporter import ReportBatch
from tests.support.cli import armwise_json
from tests.support.docs import code_block
from tests.support.logs import at, exposure, impression
from tests.support.service import Service
from tests.support.stored import archive_of, define, refresh_now, work_now


def test_it_comes_in_over_http_and_through_the_command(tmp_path):
    with Service(tmp_path, workers=1, worker=False) as service:
        items = [{"id": "boot", "name": "Boot", "category": "shoes"}, {"id": "old", "price": 3}]
        assert service.post("/v1/catalogue", {"items": items}).json()["added"] == 2
        assert service.post("/v1/catalogue", items, key="read").status == 403
        assert service.post("/v1/catalogue?replace=true", items).status == 400
        refused = service.put("/v1/catalogue", b"item,price\nboot,free\n")
        assert refused.status == 400
        assert refused.json()["detail"].startswith("the body, line 2: `price`")

        (tmp_path / "items.csv").write_text(code_block("docs/items.md", "csv", "item,title"))
        done = armwise_json(
            *("catalogue", "import", tmp_path / "items.csv", "--replace", "--url", service.url),
            env={"ARMWISE_ADMIN_KEY": service.keys["admin"]},
        )
        assert (done["added"], done["changed"], done["removed"]) == (2, 1, 1)
        assert service.get("/v1/catalogue", key="read").json() == done["catalogue"]


def take_in(storage, **columns):
    file = read_catalogue_file(pa.table(columns))
    import_catalogue(storage, archive_of(storage), file, whole=False)


def test_a_new_title_but_no_new_price_remakes_a_finished_report(embedded):
    def is_outdated():
        work_now(embedded, ReportBatch(check=["feed"], asked=time.time()))
        return embedded.report_statuses.of("feed").outdated

    events = [exposure("u", "a"), impression("u", 1, "r", ["boot", "cap"])]
    define(embedded, start=at(0), stop=at(3))
    embedded.log.append(encode_batch(msgspec.convert(events, list[Event])))
    take_in(embedded, item=["boot", "cap"], category=["shoes", "hats"])
    assert refresh_now(embedded)
    take_in(embedded, item=["boot"], price=[5])
    assert not is_outdated()
    take_in(embedded, item=["boot"], title=["Boot"])
    assert is_outdated()
    assert refresh_now(embedded)
    report = msgspec.json.decode(embedded.reports.stored("feed").report)
    assert [one["title"] for one in report["recommended"]["arms"]["a"]["top"]] == ["Boot", None]
    assert report["metrics"]["diversity"]["arms"]["a"]["mean"] == 1


def test_it_is_one_file_and_is_in_a_backup(embedded, tmp_path):
    archive = Archive.of(embedded.settings)
    for item in "ab":
        take_in(embedded, item=[item], title=[item])
    assert len(archive.place.names("catalogue")) == 1
    back_up(embedded.settings, tmp_path / "copy")
    copy = StoredCatalogue(Archive.of(Settings(data=tmp_path / "copy")))
    assert copy.summary() == StoredCatalogue(archive).summary()
    assert copy.read()["title"].to_pylist() == ["a", "b"]
