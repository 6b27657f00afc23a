"""The service dashboard: is the app being served, and is every event safe?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from .panels import Column, chart, in_words, linked, listing, page, tile, worse_from
from .promql import IDLE, labelled, quantile, rate, share, shared, verdicts

# What apps call. Probes and scrapes would make an idle service look busy.
_TAKING_EVENTS = "events|browser/events|batch|import/?|track|identify|alias|page|screen|group"
_APP = f'route=~"/v1/(assign|recommend|{_TAKING_EVENTS})|/ofrep/.*"'
_REQUESTS = f"armwise_http_requests_total{{{_APP}}}"
_FAILED = f'armwise_http_requests_total{{{_APP}, status=~"5.."}}'
_REFUSED = 'armwise_http_requests_total{status=~"[45].."}'
_SECONDS = f"armwise_http_request_duration_seconds_bucket{{{_APP}}}"
_FIRING = 'ALERTS{alertname=~"Armwise.*", alertstate="firing"}'


def build() -> Dashboard:
    """The whole dashboard."""
    dashboard = page("armwise-service", "Armwise: service", since="6h")
    for section in (_health, _overview, _requests, _events, _storage, _reports):
        section(dashboard)
    return dashboard


def _health(dashboard: Dashboard) -> None:
    log = tile(
        "Log",
        "Whether every replica reaches the log. While one does not, it assigns but refuses events.",
        "min(armwise_log_up)",
        colours=[(None, "red"), (1, "green")],
    )
    for panel in (
        tile(
            "Replicas up",
            "Replicas that answered the last scrape.",
            "count(armwise_log_up) or vector(0)",
            colours=[(None, "red"), (1, "green")],
        ),
        in_words(log, {0: "Down", 1: "Up"}),
        tile(
            "App requests",
            "Assign, recommend, events and OpenFeature, over five minutes.",
            f"{rate(_REQUESTS, over='5m')} or {IDLE}",
            "reqps",
        ),
        tile(
            "Failed",
            "The share of those that got a 5xx.",
            share(rate(_FAILED, over="5m"), rate(_REQUESTS, over="5m")),
            "percentunit",
            worse_from(0.001, 0.01),
            empty="No traffic",
        ),
        tile(
            "Events lost",
            "Exposures and impressions that a full outbox or disk dropped, in the time shown.",
            f"ceil(sum(increase(armwise_outbox_dropped_total[$__range]))) or {IDLE}",
            colours=[(None, "green"), (1, "red")],
        ),
        tile(
            "Outbox age",
            "How long the oldest event on any replica has waited for the log.",
            "max(armwise_outbox_age_seconds)",
            "s",
            worse_from(30, 300),
        ),
        tile(
            "Archive lag",
            "How long the oldest batch in the log has waited for the worker.",
            shared("armwise_archive_lag_seconds"),
            "s",
            worse_from(240, 600),
        ),
        tile(
            "Reports' age",
            "The age of the stalest report of a running experiment.",
            shared("armwise_reports_age_seconds"),
            "s",
            worse_from(600, 1800),
        ),
    ):
        dashboard.with_panel(panel)


def _overview(dashboard: Dashboard) -> None:
    firing = f"count by (alertname, severity, experiment) ({_FIRING})"
    alerts = listing(
        "Alerts",
        "What is firing now. Prometheus's Alerts page says what to do about each.",
        ["alert", "severity", "experiment"],
        [
            Column(
                "max by (alert, severity, experiment) "
                f'(label_replace({firing}, "alert", "$1", "alertname", "Armwise(.*)")) '
                f"or on () {labelled(IDLE, 'alert', 'None is firing')}"
            )
        ],
        empty="Armwise is not being scraped",
    )
    users = shared("armwise_report_users", "experiment, arm")
    judged = shared("armwise_report_plan_judged_ratio", "experiment")
    experiments = listing(
        "Experiments",
        "Each is listed until 30 days after its stop. Click one for its dashboard.",
        ["experiment", "state", "verdict"],
        [
            Column(shared("armwise_experiment_state", "experiment, state") + " == 1"),
            Column(shared(verdicts(), "experiment, verdict")),
            Column(f"sum by (experiment) ({users})", "Users", "locale"),
            Column(judged, "Plan judged", "percentunit", 0),
        ],
        empty="No experiments",
    )
    url = "/d/armwise-experiment?var-experiment=${__value.raw}&${datasource:queryparam}"
    dashboard.with_panel(alerts.height(6))
    dashboard.with_panel(linked(experiments, "Experiment", url).height(6))


def _requests(dashboard: Dashboard) -> None:
    dashboard.with_row(Row("Requests"))
    for panel in (
        chart(
            "Requests by route",
            "What apps ask for, over all replicas.",
            {"{{route}}": f"{rate(_REQUESTS, 'route')} or on () {labelled(IDLE, 'route', 'none')}"},
            "reqps",
        ),
        chart(
            "Errors by route",
            "4xx is the caller's fault, such as a wrong key. 503 is the log being unavailable.",
            {
                "{{status}} {{route}}": f"{rate(_REFUSED, 'route, status')} > 0 "
                f"or on () {labelled(IDLE, 'route', 'none')}"
            },
            "reqps",
        ),
        chart(
            "Time to answer",
            "Inside a web worker. Recommend includes the recommender, and events the log's sync.",
            {
                "{{route}} median": quantile(0.5, _SECONDS, "route"),
                "{{route}} p99": quantile(0.99, _SECONDS, "route"),
            },
            "s",
        ),
    ):
        dashboard.with_panel(panel)


def _events(dashboard: Dashboard) -> None:
    by_arm = "experiment, arm"
    dashboard.with_row(Row("Events and recommenders"))
    for panel in (
        chart(
            "Events accepted",
            "What apps send to /v1/events, per second.",
            {"{{type}}": _busy_types("armwise_events_accepted_total")},
            "cps",
        ),
        chart(
            "Events rejected",
            "Invalid events, per second. The reply to the app names the field.",
            {"{{type}}": _busy_types("armwise_events_rejected_total")},
            "cps",
        ),
        chart(
            "Fallbacks",
            "The share of lists that the arm's own recommender did not make.",
            {
                "{{experiment}}: {{arm}}": share(
                    rate("armwise_fallbacks_total", by_arm), rate("armwise_slates_total", by_arm)
                )
            },
            "percentunit",
        ).axis_soft_max(0.05),
    ):
        dashboard.with_panel(panel)


def _busy_types(counter: str) -> str:
    return f"{rate(counter, 'type')} > 0 or on () {labelled(IDLE, 'type', 'none')}"


def _reports(dashboard: Dashboard) -> None:
    failures = shared("armwise_report_failures", "experiment, cause")
    dashboard.with_row(Row("Reports"))
    for panel in (
        chart(
            "Age of running reports",
            "Time since each running experiment's report was last current.",
            {"{{experiment}}": shared("armwise_report_age_seconds", "experiment")},
            "s",
            empty="No experiment is running",
        ),
        chart(
            "Failing reports",
            "Failed attempts in a row, by cause. The console has the message.",
            {
                "{{experiment}} {{cause}}": f"{failures} > 0 "
                f"or on () {labelled(IDLE, 'experiment', 'none')}"
            },
            "short",
        ),
    ):
        dashboard.with_panel(panel.span(12))


def _storage(dashboard: Dashboard) -> None:
    dashboard.with_row(Row("Storage"))
    for panel in (
        chart(
            "Outbox",
            "What waits on each replica for the log. At --outbox-mb, new events are dropped.",
            {"{{instance}}": "max by (instance) (armwise_outbox_bytes)"},
            "bytes",
            empty="No replica answers",
        ),
        chart(
            "Batches in the log",
            "What waits for the archive. It should fall every few seconds, or minutes on S3.",
            {"batches": shared("armwise_log_entries")},
            "short",
            empty="The log is unavailable",
        ),
        chart(
            "Delays",
            "How far behind each step is. For outbox and definitions, the worst replica.",
            {
                "outbox": "max(armwise_outbox_age_seconds)",
                "archive": shared("armwise_archive_lag_seconds"),
                "reports": shared("armwise_reports_age_seconds"),
                "definitions": "max(armwise_definitions_age_seconds)",
            },
            "s",
            empty="No replica answers",
        ),
    ):
        dashboard.with_panel(panel)
