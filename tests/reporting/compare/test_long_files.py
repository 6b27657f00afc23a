"""A long file is held in a compact form, which must never change its report."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from msgspec import to_builtins

from armwise.errors import InputError
from armwise.files.tables import delimited
from armwise.reporting.compare import compare, loading, moments
from armwise.reporting.compare.fingerprints import fingerprints
from armwise.reporting.compare.repeats import HEAD_ROWS

USERS = HEAD_ROWS + 9000
ASKED = {"arm": "arm", "control": "a", "metrics": ["spend", "paid"], "covariate": "before"}


@pytest.fixture(scope="module")
def lines():
    draw = np.random.default_rng(0)
    arms, spend, before = draw.choice(["a", "b"], USERS), *draw.gamma(1, 9, (2, USERS)).round(2)
    rows = enumerate(zip(arms, spend, before, strict=True))
    return [f"u{n},{arm},{s},{b},{'yes' if s > 9 else 'no'},DE" for n, (arm, s, b) in rows]


def outcome(path, **options):
    try:
        report = compare(path, **ASKED, **options)
    except InputError as error:
        return str(error)
    return to_builtins((report.arms, report.checks, report.metrics, report.uncertainty))


def assert_read_alike(monkeypatch, path, *, compact=True, **options):
    monkeypatch.setattr(loading, "LONG_FILE_BYTES", float("inf"))
    with monkeypatch.context() as plainly:
        plainly.setattr(loading, "_with_sparse_ids", lambda table, _: table)
        whole = outcome(path, **options)
    assert outcome(path, **options) == whole
    monkeypatch.setattr(loading, "LONG_FILE_BYTES", 0)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 300_000)
    if compact:
        monkeypatch.delattr(loading, "read_table")
    assert outcome(path, **options) == whole
    return str(whole)


def write(tmp_path, lines, separator=",", user="user_id"):
    text = "\n".join([f"{user},arm,spend,before,paid,country", *lines, ""])
    (path := tmp_path / "t.csv").write_text(text.replace(",", separator).replace("~", ","))
    return path


FLAWS = [
    "u7,b,1,1,no,DE",
    f"u{USERS - 1},a,1,1,yes,DE",
    "x1,,1,1,no,DE",
    "x2,(not set),1,1,no,DE",
    "x3,B,NA,,,DE",
    ",a,1,1,no,DE",
    "Undefined,a,1,1,no,DE",
    *["guest,a,1,1,no,DE"] * 30,
    "x4,a,1e+300,1,no,DE",
    "x5,c,1,1,no,DE",
    "",
    "x6,a,1,1,no,DE,too many",
]


@pytest.mark.parametrize("user", [None, "user_id"])
@pytest.mark.parametrize("flaws", [[], FLAWS], ids=["clean", "flawed"])
def test_the_report_is_that_of_the_whole_table(tmp_path, monkeypatch, lines, flaws, user):
    found = assert_read_alike(monkeypatch, write(tmp_path, lines + flaws), user=user)
    assert (f"line {USERS + 4}" in found) == bool(flaws)


def test_ids_under_any_name_are_found_to_repeat_late(tmp_path, monkeypatch, lines):
    found = assert_read_alike(monkeypatch, write(tmp_path, lines + lines, user="who"))
    assert f"{USERS:,} rows repeat an id in `who`" in found


@pytest.mark.parametrize(
    ("separator", "cell", "wanted"),
    [(",", "#DIV/0!", "'#DIV/0!'"), (";", "1~234", "Every value is a number")],
)
def test_a_late_cell_that_is_no_plain_number(tmp_path, monkeypatch, lines, separator, cell, wanted):
    path = write(tmp_path, [*lines, f"x,a,{cell},1,no,DE"], separator)
    assert wanted in assert_read_alike(monkeypatch, path, compact=False)


def test_parquet_too(tmp_path, monkeypatch, lines):
    table = pyarrow.csv.read_csv(write(tmp_path, [*lines, "u7,b,,1,no,DE"]))
    ids = pa.array([int(name[1:]) for name in table["user_id"].to_pylist()])
    pyarrow.parquet.write_table(table.set_column(0, "user_id", ids), tmp_path / "t.parquet")
    found = assert_read_alike(monkeypatch, tmp_path / "t.parquet")
    assert f"'7' again in {tmp_path}/t.parquet, row {USERS + 1}" in found


def test_a_texts_fingerprint_does_not_depend_on_its_neighbours():
    texts = [
        "",
        "7",
        "12345678",
        "123456789",
        "é" * 20,
        "x" * 300,
        *(f"{n:032}" for n in range(99)),
    ]
    together = fingerprints(pa.chunked_array([pa.array(["cut off", *texts])[1:]]))
    assert (
        together.tolist() == fingerprints(pa.chunked_array([[t, t] for t in texts]))[::2].tolist()
    )
    assert len(set(together.tolist())) == len(texts)


def test_the_largest_values_are_left_out_as_numpy_would(monkeypatch):
    monkeypatch.setattr(moments, "BLOCK_USERS", 700)
    spend, arm = np.random.default_rng(1).lognormal(size=5000), np.arange(5000) % 2
    spend[::7] = np.nan
    table = pa.table({"arm": arm, "spend": spend})
    report = compare(table, arm="arm", control=0, metrics="spend", blank="skip")
    for found, limit in (
        (report.uncertainty["1"].diff, np.inf),
        (
            report.uncertainty["1"].variations[0].estimate.diff,
            np.nanquantile(spend, 0.999, method="higher"),
        ),
    ):
        control, other = (spend[(arm == at) & (spend <= limit)].mean() for at in (0, 1))
        assert found == pytest.approx(other - control)


def test_the_command_loads_no_library_that_it_can_do_without(tmp_path):
    (tmp_path / "t.csv").write_text("arm,spend\n" + "a,1\na,2\nb,3\nb,5\nc,2\nc,8\n")
    options = ["compare", "t.csv", "--arm=arm", "--control=a", "--metric=spend"]
    command = [sys.executable, "-X", "importtime", "-m", "armwise_service", *options]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scipy.special" in loaded
    assert not [name for name in ("pandas.core", "scipy.stats", " duckdb") if name in loaded]
