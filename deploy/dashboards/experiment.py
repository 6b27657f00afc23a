"""The experiment dashboard: the worker's latest report, and the traffic behind it."""

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.models.dashboard import VariableOption, VariableRefresh, VariableSort

from .panels import (
    SOURCE,
    Column,
    chart,
    in_words,
    label_tile,
    listing,
    page,
    tile,
    with_interval,
)
from .promql import labelled, quantile, rate, share, shared, verdicts

_NO_REPORT = "No report"
_DAY = "time:D MMM YYYY"
_NO_LIFT = "Blind, or too few users"
_NOT_A_VERDICT = (
    "These lifts are measured on all users so far, and their intervals do not allow for repeated "
    "looks. Act on the verdict, and expect the forecast."
)


def build() -> Dashboard:
    """The whole dashboard."""
    values = '{__name__=~"armwise_report_(pooled_)?value", experiment="$experiment"}'
    estimate = (
        builders.CustomVariable("estimate")
        .label("Lift")
        .description("cuped adjusts for what users did before, and exists only with such history.")
        .values("plain,cuped")
        .current(VariableOption(text="plain", value="plain"))
    )
    dashboard = (
        page("armwise-experiment", "Armwise: experiment", since="7d")
        .with_variable(_choice("experiment", "armwise_experiment_state"))
        .with_variable(_choice("metric", values))
        .with_variable(estimate)
    )
    _summary(dashboard)
    _headline(dashboard)
    dashboard.with_row(Row("Primary metric"))
    _outcome(dashboard, "Primary metric", 'role="primary"')
    _tables(dashboard)
    dashboard.with_row(Row("The metric chosen above"))
    _outcome(dashboard, "$metric", 'metric="$metric"')
    _traffic(dashboard)
    return dashboard


def _choice(label: str, series: str) -> builders.QueryVariable:
    return (
        builders.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def _own(name: str, *matchers: str) -> str:
    """A series of the chosen experiment."""
    selector = ", ".join(['experiment="$experiment"', *matchers])
    return f"armwise_{name}{{{selector}}}"


def _values(*matchers: str, by: str) -> str:
    """By arm, or over all arms while blind."""
    pooled = shared(_own("report_pooled_value", *matchers), by)
    by_arm = shared(_own("report_value", *matchers), f"{by}, arm")
    return f"{by_arm} or {labelled(pooled, 'arm', 'all arms (blind)')}"


def _lift(name: str, *matchers: str, by: str) -> str:
    return shared(_own(f"report_{name}", 'estimate="$estimate"', *matchers), f"{by}, arm")


def _summary(dashboard: Dashboard) -> None:
    users = f"sum({shared(_own('report_users'), 'arm')})"
    ratio = tile(
        "Sample ratio",
        "Whether the arms' sizes fit their weights. If not, no result can be trusted.",
        shared(_own("report_check_ok", 'check="sample_ratio"')),
        colours=[(None, "red"), (1, "green")],
        empty="Not judged",
    )
    harm = tile(
        "Harm alerts",
        "An arm was worse on the primary metric or past a guardrail. Alerts stay on record.",
        f"sum({shared(_own('report_harm'), 'arm')})",
        colours=[(None, "green"), (1, "red")],
        empty=_NO_REPORT,
    )
    blind = tile(
        "Outcomes",
        "A blind experiment shows no outcome by arm until its verdict, or `unblind`.",
        shared(_own("report_blind")),
        empty=_NO_REPORT,
    )
    for panel in (
        label_tile(
            "Verdict",
            "The report says why: `armwise report KEY`.",
            verdicts('experiment="$experiment"'),
            ["verdict", "arm"],
            {"ship": "green", "keep_control": "orange", "invalid": "red", "withdrawn": "red"},
            _NO_REPORT,
        ),
        label_tile(
            "State",
            "Users enter only while it is running.",
            shared(_own("experiment_state"), "state") + " == 1",
            ["state"],
            {"running": "green", "paused": "orange"},
            "No experiment",
        ),
        in_words(ratio, {0: "Mismatch", 1: "Fits"}),
        in_words(harm, {0: "None"}),
        tile("Users", "Users who entered, in all arms.", users, "locale", empty=_NO_REPORT),
        tile(
            "Plan judged",
            "The share of the plan, in days or users, that the latest look took in.",
            shared(_own("report_plan_judged_ratio")),
            "percentunit",
            empty=_NO_REPORT,
        ).decimals(0),
        in_words(blind, {0: "Shown", 1: "Blind"}),
        tile(
            "Report's age",
            "Without new events a report is remade every 15 minutes, and after a stop once a day.",
            f"time() - {shared(_own('report_timestamp_seconds'))}",
            "s",
            empty=_NO_REPORT,
        ),
    ):
        dashboard.with_panel(panel)


def _headline(dashboard: Dashboard) -> None:
    """What to expect of each arm or, until there is a verdict, what the test can still find."""
    lifts = {"": "Forecast", "_lower": "From", "_upper": "To", "_measured": "Measured"}

    def forecast(part: str) -> str:
        return shared(_own(f"report_forecast{part}"), "metric, arm")

    held_back = tile(
        "Held back",
        "Doubts that keep the latest look from the verdict that it reached. The report names them.",
        shared(_own("report_held_back")),
        colours=[(None, "green"), (1, "orange")],
        empty="Blind, or no report",
    )
    raised = shared(_own("report_harm_timestamp_seconds"), "arm, metric")
    for panel in (
        listing(
            "Forecast",
            "The lift to expect. It is nearer to 0 than the measured one, as most changes do "
            "little and a large result is partly luck. With 0 tests, the prior is built in.",
            ["arm", "metric"],
            [
                *(Column(forecast(part), head, "percentunit", 1) for part, head in lifts.items()),
                Column(forecast("_fitted_tests"), "Tests in the prior"),
            ],
            "It comes with a verdict on a lift",
        ).height(5),
        tile(
            "Can find",
            "The smallest true lift that this test finds by its last look, 4 times in 5. For "
            "interleaving it is a preference.",
            shared(_own("report_detectable")),
            "percentunit",
            empty="Ended, or too little data",
        )
        .decimals(1)
        .span(4)
        .height(5),
        tile(
            "Last look",
            "The day by which there is a verdict, if users go on entering as in the last week.",
            _as_date(shared(_own("report_last_look_timestamp_seconds"))),
            _DAY,
            empty="Ended, or not started",
        )
        .span(4)
        .height(5),
        in_words(held_back, {0: "No"}).span(4).height(5),
        listing(
            "Harm alerts on record",
            "When each was raised. It stays after a pause, and after a verdict.",
            ["arm", "metric"],
            [Column(_as_date(raised), "Since", _DAY)],
            "None",
        )
        .span(24)
        .height(4),
    ):
        dashboard.with_panel(panel)


def _as_date(seconds: str) -> str:
    """Grafana's dates are in milliseconds."""
    return f"1000 * {seconds}"


def _outcome(dashboard: Dashboard, title: str, matcher: str) -> None:
    values = chart(
        f"{title}: value",
        "Over all users so far, as the report stood at each moment.",
        {"{{metric}}: {{arm}}": _values(matcher, by="metric")},
        "none",
        "No users yet",
    )
    lifts = chart(
        f"{title}: lift over the control",
        _NOT_A_VERDICT,
        {
            "{{arm}}": _lift("lift", matcher, by="metric"),
            "{{arm}}, lower end": _lift("lift_lower", matcher, by="metric"),
            "{{arm}}, upper end": _lift("lift_upper", matcher, by="metric"),
        },
        "percentunit",
        _NO_LIFT,
    )
    dashboard.with_panel(values.span(12))
    dashboard.with_panel(with_interval(lifts).axis_centered_zero(True).span(12))


def _tables(dashboard: Dashboard) -> None:
    dashboard.with_row(Row("The latest report"))
    for title, roles in (
        ("Primary metric and guardrails", 'role=~"primary|guardrail"'),
        ("Other metrics", 'role!~"primary|guardrail"'),
    ):
        by = "metric, role"
        lifts = {"lift": "Lift", "lift_lower": "From", "lift_upper": "To"}
        columns = [
            Column(_values(roles, by=by), "Mean"),
            *(Column(_lift(n, roles, by=by), head, "percentunit", 1) for n, head in lifts.items()),
        ]
        about = f"For some metrics, such as latency, lower is better. {_NOT_A_VERDICT}"
        dashboard.with_panel(
            listing(title, about, ["metric", "role", "arm"], columns, "No users yet").height(9)
        )


def _traffic(dashboard: Dashboard) -> None:
    checks = shared(_own("report_check_ok"), "check")
    none_fails = labelled(f"min({checks}) == 1", "check", "None fails")
    seconds = _own("recommender_duration_seconds_bucket")
    dashboard.with_row(Row("Traffic and checks"))
    for panel in (
        chart(
            "Users by arm",
            "Distinct users who entered, from the report.",
            {"{{arm}}": shared(_own("report_users"), "arm")},
            "short",
            _NO_REPORT,
        ),
        chart(
            "Exposures by arm",
            "Per second. A user who comes back is logged again, so these are not users.",
            {"{{arm}}": rate(_own("exposures_total"), "arm")},
            "cps",
        ),
        listing(
            "Failed checks of the data",
            "The report gives advice on each. Some hold a verdict back, or make it invalid.",
            ["check"],
            [Column(f"{checks} == 0 or {none_fails}")],
            _NO_REPORT,
        ).span(8),
        chart(
            "Recommenders' time",
            "As Armwise sees it, network included.",
            {
                "{{arm}} median": quantile(0.5, seconds, "arm"),
                "{{arm}} p99": quantile(0.99, seconds, "arm"),
            },
            "s",
        ),
        chart(
            "Calls to recommenders",
            "Per second, by how they ended.",
            {"{{arm}}: {{outcome}}": rate(_own("recommender_calls_total"), "arm, outcome")},
            "cps",
        ),
        chart(
            "Fallbacks",
            "The share of lists that the arm's own recommender did not make.",
            {
                "{{arm}}": share(
                    rate(_own("fallbacks_total"), "arm"), rate(_own("slates_total"), "arm")
                )
            },
            "percentunit",
        ).axis_soft_max(0.05),
    ):
        dashboard.with_panel(panel)
