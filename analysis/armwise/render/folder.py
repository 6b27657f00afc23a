"""The weekly folder: an index, and each experiment in four formats."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from armwise.errors import InputError
from armwise.render.formats import FORMATS
from armwise.render.index import index_page
from armwise.results.backtest import TrackRecord
from armwise.results.report import Report

_INDEX = "index"


class ReportFolder:
    """Takes reports one by one, so that a failure costs only its own experiment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reports: list[Report] = []
        self._stems: dict[str, str] = {}
        with self._writing():
            path.mkdir(parents=True, exist_ok=True)

    def add(self, report: Report) -> Path:
        """Write a report as HTML, Markdown, CSV and JSON. Returns the HTML file."""
        stem = self._stem(report.experiment)
        page = self.path / f"{stem}.html"
        with self._writing():
            for extension, content in FORMATS.items():
                page.with_suffix(f".{extension}").write_bytes(content(report))
        self._reports.append(report)
        self._stems[report.experiment] = stem
        return page

    def write_index(
        self,
        failures: Mapping[str, str] | None = None,
        backtests: TrackRecord | None = None,
        earlier: Sequence[Report] = (),
    ) -> Path:
        """Write the index of the reports added. `failures` has the cause for each missing key.

        `earlier` are the last reports of tests that are not listed, but count in the sums.
        """
        index = self.path / f"{_INDEX}.html"
        page = index_page(self._reports, self._stems, failures or {}, backtests, earlier)
        with self._writing():
            index.write_text(page, encoding="utf-8")
        return index

    def _stem(self, key: str) -> str:
        """A name that is safe in a path and a link, and new even where letter case is ignored."""
        stem = re.sub(r"[^A-Za-z0-9._-]+", "-", key).strip(".-")[:100] or "report"
        taken = {_INDEX, *(other.lower() for other in self._stems.values())}
        while stem.lower() in taken:
            stem += "_"
        return stem

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"cannot write to {error.filename or self.path}: {cause}") from None


def write_folder(reports: Sequence[Report], path: Path) -> Path:
    """Write the reports and their index. Returns the index."""
    folder = ReportFolder(path)
    for report in reports:
        folder.add(report)
    return folder.write_index()
