"""What a report leads with, and what it folds away."""

from datetime import UTC, datetime

from msgspec.structs import replace

from armwise.render.html import report_body, report_page
from armwise.render.sections import sections
from armwise.render.spreadsheet import COLUMNS
from tests.render import courses
from tests.render.views import Parsed, csv_rows, every_view, terminal


def in_the_open(report):
    """The text above the first folded section."""
    return Parsed(report_page(report).split('<details class="fold">')[0]).text


def with_problems(report):
    failed = replace(report.checks["two_arms"], ok=False, advice="Assign by one id.")
    broken = replace(report.decision.guardrails[0], status="broken", interval=(-0.5, -0.4))
    decision = replace(report.decision, guardrails=[broken])
    return replace(report, checks=report.checks | {"two_arms": failed}, decision=decision)


def test_the_open_sections_come_first_and_the_others_fold(shipped):
    found = sections(with_problems(shipped))
    folds = [section.folded for section in found]
    assert folds == sorted(folds)
    anchors = [section.anchor for section in found]
    assert (
        anchors.index("problems")
        < anchors.index("wins")
        < folds.index(True)
        <= anchors.index("checks")
    )
    assert anchors[-1] == "method"


def test_the_verdict_is_said_once(shipped):
    assert shipped.decision.why.startswith("Ship neighbours: it is better")
    terminal_text, _, markdown = every_view(shipped)
    for view in (terminal_text, markdown, Parsed(report_body(shipped)).text):
        assert view.count("Ship") == 1
        assert "It is better than popular on conversion" in view


def test_an_arms_name_keeps_its_case_when_it_opens_the_reason(shipped):
    why = "Keep popular: neighbours is worse on conversion."
    decision = replace(shipped.decision, verdict="keep_control", arm=None, why=why)
    shown = in_the_open(replace(shipped, decision=decision))
    assert "Keep the control, popular neighbours is worse on conversion." in shown


def test_anything_wrong_is_in_the_open_and_passing_checks_are_not(shipped):
    assert "What is wrong" not in in_the_open(shipped)
    report = with_problems(shipped)
    for view in [in_the_open(report), *every_view(report)]:
        assert "neighbours changes clicks_all by −50.0% to −40.0%, and the limit is −30%" in view
        assert "Failed check, two arms:" in view
        assert view.count("Assign by one id.") == 1
    assert shipped.checks["sample_ratio"].detail not in in_the_open(report)
    assert "Harm alert: On all users" in in_the_open(courses.paused_for_harm())


def test_wins_and_losses_are_told_apart(shipped):
    wins, losses = in_the_open(shipped).split("Where it wins and loses")[1].split("Worse")
    assert "conversion" in wins
    assert "+73.3%" in wins
    assert "clicks_all" not in wins
    assert "−15.2%" in losses
    assert "Guardrails held: clicks_all and latency_ms." in losses
    assert "Better: conversion +73.3%, revenue" in terminal(shipped)


def test_nothing_is_called_a_win_without_a_verdict(early, blind, shipped):
    assert "Leans better" in in_the_open(early)
    assert "Better" not in in_the_open(early)
    invalid = replace(shipped, decision=replace(shipped.decision, verdict="invalid", arm=None))
    for report in (blind, invalid):
        assert not any("wins and loses" in view for view in every_view(report))


def test_a_win_goes_by_the_limited_values_and_says_so():
    shown = terminal(courses.odd_orders())
    assert "Better: revenue +57.4%" in shown
    assert "For revenue, extreme users are limited" in shown


def test_what_was_added_after_the_start_is_marked_in_every_view(shipped, blind):
    when = datetime(2026, 1, 20, tzinfo=UTC)
    assert COLUMNS.index("added") > COLUMNS.index("withdrawn")
    for plain in (shipped, blind):
        assert not any("after the start" in view for view in every_view(plain))
        metrics = plain.metrics | {"revenue": replace(plain.metrics["revenue"], added=when)}
        report = replace(plain, metrics=metrics, segments_added={"device": when})
        in_a_terminal, *pages = every_view(report)
        assert "revenue (added)" in in_a_terminal
        assert all("per user. Added after the start, on 20 Jan 2026." in page for page in pages)
        assert all("the segment device on 20 Jan 2026" in view for view in every_view(report))
        marked = {(name, row["added"]) for (name, _), row in csv_rows(report).items()}
        assert {pair for pair in marked if pair[1]} == {("revenue", when.isoformat())}
