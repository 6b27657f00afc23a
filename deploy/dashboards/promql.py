"""The few shapes that every query has, so that none counts anything twice."""

# There only while a replica answers, so that an idle service shows 0 and a dead one nothing.
IDLE = "0 * max(armwise_log_up)"


def rate(counter: str, by: str = "", over: str = "$__rate_interval") -> str:
    """A counter's rise per second, added up over the replicas."""
    return f"sum by ({by}) (rate({counter}[{over}]))"


def shared(gauge: str, by: str = "") -> str:
    """A gauge that is the same on every replica, taken once however many are scraped."""
    return f"max by ({by}) ({gauge})"


def share(part: str, whole: str) -> str:
    """0 where there is no part, and nothing where there is no whole."""
    return f"({part} or 0 * {whole}) / ({whole} > 0)"


def quantile(level: float, buckets: str, by: str, over: str = "$__rate_interval") -> str:
    """A histogram's quantile over all replicas. The comparison drops an idle one's NaN."""
    return f"histogram_quantile({level}, {rate(buckets, f'{by}, le', over)}) >= 0"


def verdicts(matcher: str = "") -> str:
    """Each experiment's verdict as a label, with `withdrawn` told from the other invalid ones."""
    withdrawn = shared(f"armwise_report_withdrawn_timestamp_seconds{{{matcher}}}", "experiment")
    present = shared(f"armwise_report_verdict{{{matcher}}}", "experiment, verdict, arm")
    marked = labelled(f"{withdrawn} > bool 0", "verdict", "withdrawn")
    return f"({marked} or on (experiment) {present} == 1)"


def labelled(query: str, label: str, text: str) -> str:
    """The query's series with this label set."""
    return f'label_replace({query}, "{label}", "{text}", "", "")'
