"""What a placement serves as tests start, ship and are taken back."""

from collections import Counter
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.model.placement import Placement
from armwise_service.assignment.assigner import Assigner
from armwise_service.assignment.programme import Programme
from armwise_service.assignment.targeting import Audience
from armwise_service.assignment.visitor import Visitor
from armwise_service.experiments import lifecycle
from armwise_service.experiments.clashes import check_among
from armwise_service.experiments.lifecycle import ConflictError
from armwise_service.experiments.placement_edits import set_default
from tests.assignment.helpers import NOW, experiment, running

USERS = [f"user-{number}" for number in range(400)]
HOLDBACK = {
    "design": "holdback",
    "control": "held",
    "arms": [{"name": "held"}, {"name": "others", "weight": 3}],
}


class Team:
    """Gives commands a minute apart, and asks the placement "home"."""

    def __init__(self):
        self.now, self.experiments, self.placements = NOW, {}, {}

    def _store(self, change):
        self.now += timedelta(minutes=1)
        changed = change(self.now)
        check_among(changed, self.experiments.values(), self.now)
        self.experiments[changed.key] = changed

    def draft(self, key, **fields):
        """Each arm's URL is named for its test and itself."""
        arms = [{"name": arm, "url": f"http://{key}-{arm}/"} for arm in "ab"]
        draft = experiment(key, **{"placements": ["home"], "arms": arms} | fields)
        self._store(lambda now: lifecycle.create(draft, now))

    def launch(self, key, **fields):
        self.draft(key, **fields)
        self.do("start", key)

    def do(self, command, key, **options):
        self._store(lambda now: getattr(lifecycle, command)(self.experiments[key], now, **options))

    def edit(self, key, **fields):
        edited = msgspec.convert(msgspec.to_builtins(self.experiments[key]) | fields, Experiment)
        self._store(lambda now: lifecycle.update(self.experiments[key], edited, now))

    def default(self, host):
        self.now += timedelta(minutes=1)
        fields = {"name": "home", "default": {"name": "own", "url": f"http://{host}/"}}
        submitted = msgspec.convert(fields, Placement)
        self.placements["home"] = set_default(self.placements.get("home"), submitted, self.now)

    def served(self, users=USERS, **attributes):
        lineup = Programme(self.experiments, self.placements).lineup("home", self.now)
        return lineup and [lineup.serve(Visitor.of(u, attributes), self.now) for u in users]

    def hosts(self, users=USERS, **attributes):
        served = self.served(users, **attributes)
        return served and {one.assignment.arm.url.split("/")[2] for one in served}


@pytest.fixture
def team():
    return Team()


def test_a_placement_goes_from_its_default_through_tests_and_ships_and_back(team):
    team.draft("one")
    assert team.hosts() is None
    team.default("own")
    assert team.hosts() == {"own"}
    team.do("start", "one")
    assert team.hosts() == {"one-a", "one-b"}
    team.do("pause", "one")
    assert team.hosts() == {"one-a"}
    team.do("stop", "one", ship="b")
    team.draft("two")
    assert team.hosts() == {"one-b"}
    team.do("start", "two")
    team.do("stop", "two")
    assert team.hosts() == {"two-a"}
    team.do("stop", "two", ship="b")
    team.do("archive", "two")
    assert team.hosts() == {"two-b"}
    team.do("unship", "two")
    assert team.hosts() == {"one-b"}
    team.do("unship", "one")
    assert team.hosts() == {"own"}
    team.do("stop", "two", ship="b")
    team.do("stop", "one", ship="b")
    assert team.hosts() == {"one-b"}


def test_a_test_and_its_ship_reach_only_whom_they_target(team):
    team.launch("first", targeting={"country": "DE"})
    [outside] = team.served(["u"], country="FR")
    assert (outside.assignment.reason, team.hosts(country="FR")) == ("default", {"first-a"})
    assert not outside.entered
    team.do("stop", "first", ship="b")
    assert (team.hosts(country="DE"), team.hosts(country="FR")) == ({"first-b"}, {"first-a"})
    by_key = Assigner(team.experiments["first"]).assign(Visitor.of("u"), team.now)
    assert (by_key.arm.name, by_key.reason) == ("a", "targeting")
    team.do("stop", "first", ship="b", everyone=True)
    assert team.hosts(country="FR") == {"first-b"}


def test_a_ship_that_was_stored_before_ships_had_targeting_reaches_everyone():
    stored = running(targeting={"country": "DE"}, stop="2026-03-01T12:00:00Z", shipped="b")
    assert stored.assign(Visitor.of("u", {"country": "FR"}), NOW).arm.name == "b"


def test_a_control_that_is_kept_does_not_undo_a_ship_that_it_was_never_compared_with(team):
    for key, part in (("low", [0, 0.5]), ("high", [0.5, 1])):
        team.launch(key, layer={"name": "l", "range": part})
    team.do("stop", "low", ship="b")
    team.do("stop", "high")
    assert team.hosts() == {"low-b"}
    team.do("stop", "high", ship="a")
    assert team.hosts() == {"high-a"}
    for _ in range(2):
        team.do("stop", "low", ship="b", among=team.experiments.values())
    assert (team.hosts(), team.experiments["low"].revision) == ({"low-b"}, 4)


def test_importing_a_past_test_changes_nothing_that_is_served(team):
    team.default("own")
    team.draft("past", start="2025-01-01T00:00:00Z", stop="2025-02-01T00:00:00Z")
    assert team.hosts() == {"own"}


def test_a_holdback_ignores_what_a_draft_was_like_at_its_start(team):
    team.default("own")
    team.draft("next", stop=(NOW + timedelta(minutes=4)).isoformat())
    team.launch("q1", **HOLDBACK)
    team.edit("next", stop=(NOW + timedelta(days=9)).isoformat())
    team.do("start", "next")
    assert team.hosts() == {"own", "next-a", "next-b"}


def test_a_scheduled_test_takes_over_with_no_edit(team):
    handover = NOW + timedelta(days=1)
    team.launch("one", stop=handover.isoformat())
    team.draft("two", start=handover.isoformat())
    programme, visitor = Programme(team.experiments, {}), Visitor.of("u")
    moments = (handover - timedelta(seconds=1), handover)
    served = [programme.lineup("home", at).serve(visitor, at).assignment for at in moments]
    assert [(one.experiment, one.enrolled) for one in served] == [("one", True), ("two", True)]
    with pytest.raises(ConflictError, match="placement 'home'"):
        team.edit("one", stop=(handover + timedelta(seconds=1)).isoformat())


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        ({}, {}, False),
        ({}, {"placements": ["cart"]}, True),
        ({}, HOLDBACK, True),
        (HOLDBACK, HOLDBACK, False),
        ({"layer": {"name": "l", "range": [0, 0.5]}}, {}, False),
        (*({"layer": {"name": "l", "range": part}} for part in ([0, 0.5], [0.5, 1])), True),
        (*({"layer": {"name": name, "range": [0, 0.5]}} for name in "lm"), False),
        *(
            ({"targeting": one}, {"targeting": other}, apart)
            for one, other, apart in [
                ({"c": "DE"}, {"c": "FR"}, True),
                ({"c": ["DE", "FR"]}, {"c": "fr"}, False),
                ({"c": "DE"}, {"c": {"not_in": ["de"]}}, True),
                ({"c": "DE"}, {"d": "FR"}, False),
                ({"n": {"max": 4}}, {"n": {"min": 5}}, True),
                ({"n": {"max": 5}}, {"n": {"min": 5}}, False),
                ({"v": {"max_version": "1.9"}}, {"v": {"min_version": "1.10"}}, True),
                ({"v": "1.10"}, {"v": {"min_version": "1.9"}}, False),
            ]
        ),
    ],
)
def test_two_tests_share_a_placement_only_if_no_user_can_meet_both(team, one, other, apart):
    team.launch("one", **one)
    team.draft("other", **other)
    if apart:
        team.do("start", "other")
        assert team.experiments["other"].state == "running"
    else:
        with pytest.raises(ConflictError, match="'one' could meet the same users"):
            team.do("start", "other")


def test_tests_of_a_layer_each_get_their_users_but_a_forced_user_goes_to_the_test_that_names_them(
    team,
):
    team.launch("low", layer={"name": "l", "range": [0, 0.5]})
    forced = next(u for u in USERS if team.served([u])[0].entered)
    team.launch("high", layer={"name": "l", "range": [0.5, 1]}, overrides={forced: "b"})
    counts = Counter(one.assignment.experiment for one in team.served())
    assert counts["low"] + counts["high"] == 400
    assert counts["low"] == pytest.approx(200, abs=35)
    assert team.hosts([forced]) == {"high-b"}
    team.do("stop", "high")
    with pytest.raises(ConflictError, match="`bucket_by` must be the same"):
        team.draft("third", layer={"name": "l", "range": [0.5, 1]}, bucket_by="user")


def test_the_held_keep_what_they_had_whatever_is_done_later(team):
    team.default("own")
    team.launch("german", targeting={"country": "DE"})
    team.do("stop", "german", ship="b")
    team.launch("q1", **HOLDBACK)
    held = [u for u in USERS if team.served([u])[0].assignment.reason == "holdback"]
    others = sorted(set(USERS) - set(held))
    assert len(held) == pytest.approx(100, abs=30)

    moved = [{"name": "a"}, {"name": "b", "url": "http://moved/"}]
    team.edit("german", arms=moved)
    team.default("new")
    team.do("unship", "german")
    team.launch("later")
    assert {tuple(a.experiment.key for a, _ in one.entered) for one in team.served(held)} == {
        ("q1",)
    }
    assert {tuple(a.experiment.key for a, _ in one.entered) for one in team.served(others)} == {
        ("q1", "later")
    }
    team.do("stop", "later", ship="b")
    assert (team.hosts(held, country="DE"), team.hosts(held)) == ({"german-b"}, {"own"})
    assert team.hosts(others) == {"later-b"}

    team.edit("q1", arms=[{"name": "held", "url": "http://rehoused/"}, HOLDBACK["arms"][1]])
    [one] = team.served(held[:1])
    assert (one.assignment.arm.name, team.hosts(held)) == ("own", {"rehoused"})
    team.do("pause", "q1")
    assert team.hosts(held) == {"later-b"}


def test_a_holdback_on_a_new_placement_keeps_the_first_thing_that_it_served(team):
    team.launch("q1", **HOLDBACK)
    assert team.hosts() is None
    team.launch("first")
    team.do("stop", "first", ship="b")
    team.default("own")
    served = [one.assignment for one in team.served()]
    assert {one.arm.url for one in served if one.reason == "holdback"} == {"http://first-a/"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (HOLDBACK, "needs `placements`"),
        (
            {"design": "holdback", "placements": ["p"], "plan": {"window_days": 3}},
            "plan.window_days",
        ),
        ({"design": "interleave", "on_harm": "drop"}, "`on_harm`"),
        ({"design": "interleave", "plan": {"drop_losers": True}}, "drop_losers"),
        ({"placements": ["a/b"]}, "placements"),
        ({"arms": [{"name": "a", "placements": {"cart": {}}}, {"name": "b"}]}, "does not list"),
        (
            {"arms": [{"name": "a", "placements": {"cart": {"url": "x"}}}, {"name": "b"}]},
            "placement 'cart', `url`",
        ),
        ({"targeting": {"v": {"min_version": 1.9}}}, "min_version"),
        ({"targeting": {"v": {"min_version": "one"}}}, "numbers and dots"),
        ({"targeting": {"v": {"min_version": "1.10", "max_version": "1.9"}}}, "nobody would match"),
    ],
)
def test_what_cannot_work_is_refused_by_name(fields, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        experiment(**fields)


def test_versions_compare_number_by_number():
    wanted = {"v": {"min_version": "1.9", "max_version": "2.1"}}
    audience = Audience(experiment(targeting=wanted).targeting)
    admitted = ["1.9", "1.9.0", "1.10", "2.0.1", "v2.1.0", 2, "2.1+45", "2.1 (45)", "2.1-rc1"]
    others = ["1.8.99", "1.9-beta", "1.9.0b1", "2.1.1", "10.0", 1.10, 1.9, "", "new", True]
    found = [audience.first_unmet({"v": value}) is None for value in admitted + others]
    assert found == [True] * len(admitted) + [False] * len(others)


def test_signing_in_keeps_the_arm_and_the_layer_unless_the_test_goes_by_user():
    def arms(assigner, visitors):
        return [(a.arm.name, a.reason) for a in (assigner.assign(v, NOW) for v in visitors)]

    fields = {"layer": {"name": "l", "range": [0, 0.5]}, "traffic": 0.8}
    cookies, accounts = ([Visitor.of(prefix + u) for u in USERS] for prefix in ("c", "a"))
    signed_in = [Visitor.of(f"a{u}", alias=f"c{u}") for u in USERS]
    by_alias, by_user = running(**fields), running(**fields, bucket_by="user")
    assert arms(by_alias, signed_in) == arms(by_alias, cookies) != arms(by_alias, accounts)
    assert arms(by_user, signed_in) == arms(by_user, accounts)
    for named in ("account", "cookie"):
        assigner = running(overrides={named: "b"}, bucket_by="user")
        assert arms(assigner, [Visitor.of("account", alias="cookie")]) == [("b", "forced")]


def arms_after(dropped, weights, traffic, users):
    arms = [{"name": name, "weight": w} for name, w in zip("abcde", weights, strict=False)]
    drops = [{"arm": arm, "at": NOW.isoformat()} for arm in dropped]
    assigner = running(arms=arms, drops=drops, traffic=traffic)
    got = (assigner.assign(Visitor.of(user), NOW) for user in users)
    return [one.arm.name if one.enrolled else None for one in got]


@given(st.lists(st.integers(1, 9), min_size=5, max_size=5), st.permutations("bcde"))
def test_no_drop_or_ramp_moves_anyone_but_the_dropped_arms_users(weights, order):
    before = arms_after([], weights, 0.2, USERS)
    for count in range(1, 5):
        after = arms_after(order[:count], weights, 0.2 * (count + 1), USERS)
        assert not set(after) & set(order[:count])
        for old, new in zip(before, after, strict=True):
            assert new == old or (old in (None, order[count - 1]) and new)
        before = after


def test_a_dropped_arms_users_are_spread_by_weight():
    users, weights = [f"u{n}" for n in range(30_000)], (1, 4, 2, 3, 5)
    pairs = zip(*(arms_after(dropped, weights, 1, users) for dropped in ("", "be")), strict=True)
    moved = Counter(new for old, new in pairs if old in "be")
    expected = [moved.total() * weight / 6 for weight in (1, 2, 3)]
    assert stats.chisquare([moved[arm] for arm in "acd"], expected).pvalue > 0.01


def test_what_cannot_be_dropped_or_shipped(team):
    team.launch("one", overrides={"qa": "b"})
    for arm, cause in (("a", "the control"), ("z", "the arms are")):
        with pytest.raises(InputError, match=cause):
            team.do("drop", "one", arm=arm)
    team.do("drop", "one", arm="b")
    dropped = team.experiments["one"]
    assert lifecycle.drop(dropped, team.now, "b") is dropped
    assert team.hosts([*USERS, "qa"]) == {"one-a"}
    with pytest.raises(ConflictError, match="dropped for good"):
        team.do("stop", "one", ship="b")
    team.edit("one", drops=[], traffic=0.5)
    assert team.experiments["one"].drops == dropped.drops
