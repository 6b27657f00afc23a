"""Nested JSON, and runs with no header that are not TREC's."""

import json

import pandas as pd
import pytest
import pytrec_eval

from armwise import offline
from armwise.errors import InputError
from tests.offline.scoring.test_reading import rank, write

JUDGED = {"q1": {"a": 2, "b": 0, "c": 1}, "q2": {"c": 1}}
SCORED = {"q1": {"a": 0.9, "b": 0.5, "d": 0.1}, "q2": {"a": 7.5, "b": 3, "c": -1}, "q3": {}}
QRELS = "q1 0 a 2\nq1 0 b 0\nq1 0 c 1\nq2 0 c 1\n"
ROWS = [(user, item, n) for user, own in SCORED.items() for n, item in enumerate(own)]
MRR = (1 + 1 / 3) / 2


@pytest.mark.parametrize("indent", [None, 2])
def test_nested_json_scores_as_in_pytrec_eval(tmp_path, indent):
    texts = (json.dumps(one, indent=indent) for one in (JUDGED, SCORED))
    found = rank(tmp_path, *texts, ["ndcg", "map", "mrr"]).runs["run"]
    theirs = pytrec_eval.RelevanceEvaluator(JUDGED, {"ndcg", "map", "recip_rank"}).evaluate(SCORED)
    expected = pd.DataFrame(theirs).mean(axis=1).rename({"recip_rank": "mrr"}).to_dict()
    assert found == pytest.approx(expected)


FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rank"])


@pytest.mark.parametrize(
    "run",
    [
        json.dumps({user: list(own) for user, own in SCORED.items()}),
        FRAME.to_json(),
        json.dumps(FRAME.to_dict("list")),
        '{"items": ["a"], "user": "q1"}\n{"items": ["a", "b", "c"], "user": "q2"}',
    ],
)
def test_lists_by_user_and_a_frames_columns_are_read_too(tmp_path, run):
    judged = json.dumps({"q1": ["a", "c"], "q2": ["c"]})
    assert rank(tmp_path, judged, run, ["mrr"]).runs["run"]["mrr"] == pytest.approx(MRR)


def test_ranks_in_nested_json_are_remarked_on(tmp_path):
    made = rank(tmp_path, QRELS, '{"q1": {"a": 1, "b": 2}}', ["mrr"])
    assert any("they rise as ranks do" in note for note in made.notes)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (lambda n: f"{n + 1}", "ranks"),
        (lambda n: f"{n}", "ranks"),
        (lambda n: f"{n + 1}\t{9.5 - n}", "ranks"),
        (lambda n: f"{0.9 - n}", "scores"),
        (lambda n: f"{3 - n}", "scores"),
        (lambda n: f"{[80, 41, 12][n]}", "scores"),
    ],
)
def test_a_third_field_is_read_as_rank_or_score_and_the_output_says_which(tmp_path, line, said):
    run = "".join(f"{u}\t{item}\t{line(n)}\n" for u, item, n in sorted(ROWS, key=lambda r: r[2]))
    made = rank(tmp_path, QRELS, run, ["mrr@10"])
    assert made.runs["run"]["mrr@10"] == pytest.approx(MRR)
    assert f"third field is read as {said}" in made.notes[0]


@pytest.mark.parametrize(
    ("ratings", "predictions"),
    [
        ('{"u": {"a": 4.5, "b": 2}}', '{"u": {"a": 4, "b": 3.5}}'),
        ("user,item,rating\nu,a,4.5\nu,b,2\n", "u a 4\nu b 3.5\n"),
    ],
)
def test_predictions_come_in_these_layouts_too(tmp_path, ratings, predictions):
    files = write(tmp_path, "truth", ratings), write(tmp_path, "run", predictions)
    assert offline.predict(*files, ["mae"]).runs["run"]["mae"] == 1


def test_guests_in_the_truth_are_left_out_and_counted(tmp_path):
    clicks = "user,item\nq1,a\n,a\n(not set),b\nq2,c\n(not set),b\n"
    made = rank(tmp_path, clicks, json.dumps(SCORED), ["mrr"])
    assert (made.users, made.runs["run"]["mrr"]) == (2, pytest.approx(MRR))
    assert made.notes[0].endswith("`user` is blank or `(not set)` are left out: 3.")


@pytest.mark.parametrize(
    ("judged", "run", "message"),
    [
        (QRELS, "q1 a 2\nq1 b 1\nq1 c 3\n", "could be ranks .* add the header"),
        (QRELS, "q1 a 0.1\nq1 b 0.4\n", "could be ranks"),
        (QRELS, "q1 a 1\nq1 b 1\nq2 c 1\n", "If grades, the truth comes first"),
        (QRELS, "q1 a 1\nq1 b two\n", "line 2: .* is 'two'"),
        ("".join(f"q1 d{n} {n}\n" for n in range(1, 9)), "q1 d1 4.5\n", "rising ranks"),
        (json.dumps(SCORED), json.dumps(JUDGED), "the truth comes first"),
        (QRELS, '{"q1": {"a": 1, "a": 2}}', "item 'a' comes twice for user 'q1'"),
        (QRELS, '{"q1": {"a": NaN}}', "entry 1: `score` is"),
        (QRELS, '{"q1": {"a": {"score": 1}}}', "'a' under 'q1' holds more than a number"),
        (QRELS, '{"q1": {"a": 1},\n"q2": {"c"', "line 2 is not JSON"),
        (QRELS, '{"q1": {}}', "has no items"),
        ("user,a,b,c,d\nq1,5,,,1\n", "q1 a 0.5\n", "a row per rating is needed"),
    ],
)
def test_bad_input_is_named(tmp_path, judged, run, message):
    with pytest.raises(InputError, match=message):
        rank(tmp_path, judged, run)
