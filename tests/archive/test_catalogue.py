"""The catalogue in a running service: in over HTTP and by command, out in reports and backups."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from armwise.files.catalogue import read_catalogue_file
from armwise_service.archive.archive import Archive
from armwise_service.archive.backup import back_up
from armwise_service.archive.catalogue import StoredCatalogue, import_catalogue
from armwise_service.settings import Settings
from tests.support.cli import armwise_json
from tests.support.logs import exposure, impression, moved
from tests.support.service import Service, definition


def test_an_import_reaches_the_report_of_a_stopped_experiment(tmp_path):
    start = datetime.now(UTC) - timedelta(days=40)
    dates = {"start": start.isoformat(), "stop": (start + timedelta(days=3)).isoformat()}
    events = [exposure("u", "a"), impression("u", 1, "r", ["boot", "cap"])]
    sent = [{k: v for k, v in e.items() if k != "received"} for e in moved(events, "feed", start)]

    def titles(report):
        arms = (report.get("recommended") or {}).get("arms", {})
        return [one["title"] for one in arms.get("a", {}).get("top", [])]

    with Service(tmp_path, workers=1) as service:
        service.send(sent)
        service.launch(definition("feed", **dates))
        assert "diversity" in service.report("feed", titles)["left_out"]

        items = [{"id": "boot", "name": "Boot", "category": "shoes"}, {"id": "old", "price": 3}]
        assert service.post("/v1/catalogue", {"items": items}).json()["added"] == 2
        assert service.post("/v1/catalogue", items, key="read").status == 403
        assert service.post("/v1/catalogue?replace=true", items).status == 400
        refused = service.put("/v1/catalogue", b"item,price\nboot,free\n")
        assert refused.status == 400
        assert refused.json()["detail"].startswith("the body, line 2: `price`")

        (tmp_path / "items.csv").write_text("sku,title,category\nboot,Boot,shoes\ncap,Cap,hats\n")
        done = armwise_json(
            *("catalogue", "import", tmp_path / "items.csv", "--replace", "--url", service.url),
            env={"ARMWISE_ADMIN_KEY": service.keys["admin"]},
        )
        assert (done["added"], done["changed"], done["removed"]) == (1, 0, 1)
        assert service.get("/v1/catalogue", key="read").json() == done["catalogue"]
        report = service.report("feed", lambda report: titles(report) == ["Boot", "Cap"])
        assert report["metrics"]["diversity"]["arms"]["a"]["mean"] == 1


def test_it_is_one_file_and_is_in_a_backup(embedded, tmp_path):
    archive = Archive.of(embedded.settings)
    for item in "ab":
        file = read_catalogue_file(pa.table({"item": [item], "title": [item]}))
        import_catalogue(embedded, archive, file, whole=False)
    assert len(archive.place.names("catalogue")) == 1
    back_up(embedded.settings, tmp_path / "copy")
    copy = StoredCatalogue(Archive.of(Settings(data=tmp_path / "copy")))
    assert copy.summary() == StoredCatalogue(archive).summary()
    assert copy.read()["title"].to_pylist() == ["a", "b"]
