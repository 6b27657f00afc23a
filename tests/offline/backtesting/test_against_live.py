import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import armwise
from armwise import offline
from armwise.errors import InputError
from armwise.model.arm import Arm
from armwise.model.columns import to_table
from armwise.model.events import Click, Conversion, Exposure, Identify, Line, Rating
from armwise.model.experiment import Experiment
from armwise.model.plan import Plan
from armwise.offline.backtesting.against_live import picks_to_save
from armwise.offline.backtesting.track_record import save_picks, track_record
from armwise_service.cli.main import app
from armwise_service.log.batches import encode_batch
from tests.offline.commands import run
from tests.support.recommenders import FakeRecommender, answers
from tests.support.stored import embedded, open_storage  # noqa: F401

START = datetime(2026, 3, 2, tzinfo=UTC)
ARMS = {"old": "bestsellers", "new": "item_neighbours"}
FEED = Experiment(
    key="feed",
    control="old",
    arms=[Arm(name="old"), Arm(name="new")],
    start=START,
    stop=START + timedelta(days=9),
)


@pytest.fixture(scope="module")
def events(ratings):
    """Past clicks that neighbours predict best; then `new` sells thrice as much, live."""
    made = [Click(user=row.user, item=row.item, time=row.time) for row in ratings.itertuples()]
    for n in range(600):
        user, arm = f"v{n}", ["old", "new"][n % 2]
        made.append(Exposure(user=user, time=START, experiment="feed", arm=arm))
        if n // 2 % 10 < (6 if arm == "new" else 2):
            made.append(
                Conversion(user=user, time=START + timedelta(hours=1), lines=[Line(item="i1")])
            )
    return [replace(event, id=str(n), received=event.time) for n, event in enumerate(made)]


def backtested(events, experiment=FEED, arms=ARMS):
    return offline.backtest(None, arms, events=to_table(events), experiment=experiment, folds=2)


def test_the_log_gives_clicks_purchases_and_liked_ratings_once_under_one_identity():
    def at(day):
        return START + timedelta(days=day)

    log = [
        *[Click(user="cookie", id="c", time=at(0), item="clicked")] * 2,
        Identify(user="ann", alias="cookie", time=at(0)),
        Conversion(user="ann", time=at(1), lines=[Line(item="bought"), Line(item="too")]),
        Conversion(user="ann", time=at(1), goal="wish", lines=[Line(item="wished")]),
        Conversion(user="ann", time=at(1), value=3),
        Rating(user="ann", time=at(2), item="hated", value=1),
        Rating(user="ann", time=at(3), item="liked", value=4),
    ]
    [fold] = offline.split(events=to_table(log), by="leave-one-out").folds
    assert fold.train["item"].to_pylist() == ["clicked", "too", "bought"]
    assert fold.test.to_pylist() == [{"user": "ann", "item": "liked", "time": at(3)}]


def test_arms_are_scored_before_the_start_and_set_beside_the_live_lift(events, ratings):
    result = backtested(events)
    assert result.split.rows == len(ratings)
    assert (result.reference, result.live.winner) == ("old", "new")
    old, new = (result.recommenders[arm].scores["ndcg@10"].value for arm in ARMS)
    assert result.live.arms["new"].offline_lift["ndcg@10"] == pytest.approx(new / old - 1)
    assert result.live.arms["new"].live_lift == pytest.approx(2)
    assert set(result.live.picks.values()) == {"new"}


def test_a_blind_plan_shows_no_live_outcome_and_counts_in_no_record(events, tmp_path):
    blind = replace(FEED, stop=None, plan=Plan(blind=True, window_days=366))
    moved = datetime.now(UTC) - timedelta(days=1) - START
    blind = replace(blind, start=START + moved)
    recent = [replace(e, time=e.time + moved, received=e.time + moved) for e in events]
    result = backtested(recent, blind)
    assert (result.live.blind, result.live.winner) == (True, None)
    assert (result.live.arms["new"].live_lift, result.live.arms["new"].live_lift_ci) == (None, None)
    save_picks(tmp_path, picks_to_save(result, result.live))
    record = track_record(tmp_path, [armwise.report(blind, to_table(recent))])
    assert (record.metrics, record.undecided) == ([], ["feed"])


def test_the_record_counts_hits_and_misses_over_experiments(events, tmp_path):
    result = backtested(events)
    report = armwise.report(FEED, to_table(events), as_of=START + timedelta(days=30))
    assert track_record(tmp_path, [report]) is None
    saved = picks_to_save(result, result.live)
    save_picks(tmp_path, saved)
    save_picks(tmp_path, replace(saved, experiment="b", picks={"ndcg@10": "old", "map@10": None}))
    save_picks(tmp_path, replace(saved, experiment="redefined", checksum="other"))
    reports = [replace(report, experiment=key) for key in ("feed", "b", "redefined", "never")]
    record = track_record(tmp_path, reports)
    found = {one.metric: (one.picked, one.experiments, one.missed) for one in record.metrics}
    assert found["ndcg@10"] == found["map@10"] == (1, 2, ["b"])
    assert found["mrr@10"] == (1, 1, [])
    assert record.decided == ["b", "feed"]

    save_picks(tmp_path, replace(saved, format=2))
    with pytest.raises(InputError, match="newer Armwise"):
        track_record(tmp_path, reports)


def test_the_command_calls_the_arms_and_the_weekly_index_shows_the_record(
    events,
    embedded,  # noqa: F811
    tmp_path,
):
    data = embedded.settings.data
    with FakeRecommender(answers({"items": ["i1", "i2"]})) as server:
        arms = [Arm(name="old", url=server.url, params={"k": 5}), Arm(name="new")]
        embedded.definitions.update(lambda _: replace(FEED, arms=arms, revision=1))
        embedded.log.append(encode_batch(events))
        command = ["backtest", "--experiment", "feed", "--data", data, "--folds", 1]
        with pytest.raises(InputError, match="the arm 'new' has no recommender"):
            run(*command)
        printed = " ".join(run(*command, "-r", "new=item_neighbours").split())
    assert server.seen[0].body["params"] == {"k": 5}
    assert "6 of 6 offline metrics picked the live winner, new." in printed
    assert "live conversion +200% new" in printed
    assert json.loads((data / "backtests/feed.json").read_text())["by_url"]

    weekly = ["report", "--data", str(data), "--out", str(tmp_path / "week")]
    assert CliRunner().invoke(app, weekly, catch_exceptions=False).exit_code == 0
    assert "1 of 1" in (tmp_path / "week/index.html").read_text().partition("hit_rate@10")[2]


def test_an_experiment_needs_a_start_and_a_past(events):
    with pytest.raises(InputError, match="has no `start`"):
        backtested(events, replace(FEED, start=None))
    with pytest.raises(InputError, match=r"before 2026-03-02.*armwise import"):
        backtested([event for event in events if not isinstance(event, Click)])
