"""From a table's users to a Report."""

import math
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import fold, listed, named
from armwise.files.tables import Source
from armwise.files.tables.cells import cell_text
from armwise.metrics.metric import Description
from armwise.model.plan import Plan
from armwise.reporting import checks
from armwise.reporting.compare.measures import Blank, is_yes_or_no
from armwise.reporting.compare.moments import moments_without
from armwise.reporting.compare.question import Question
from armwise.reporting.compare.sample import TableOfUsers, read_sample
from armwise.reporting.metric_rows import metric_results
from armwise.reporting.uncertainty import uncertainty
from armwise.results.report import ArmSummary, Check, Report
from armwise.stats import sample_ratio
from armwise.verdict import Criterion, decide_fixed

_LARGEST_SHARE = 0.001


def compare(
    table: Source,
    *,
    arm: str,
    control: str | int,
    metrics: str | Sequence[str],
    user: str | None = None,
    covariate: str | None = None,
    weights: Mapping[str, float] | None = None,
    lower_is_better: str | Sequence[str] = (),
    blank: Blank | None = None,
    rows_are_users: bool = False,
) -> Report:
    """Judge a finished test by its first metric, from a file or a pandas, Polars or Arrow table.

    Each row is a user or, with `user`, a user's rows are summed, and a yes/no column says whether
    any of them is yes. A metric is a column, `COLUMN=VALUE` to count that value, or
    `COLUMN/COLUMN` for a ratio of sums. `covariate` is a column from before the test, for CUPED.
    `weights` is the planned split. `blank` says whether an empty cell is 0 or leaves its user out
    of that metric. `rows_are_users` overrules the signs that rows repeat users or are totals.
    """
    names = list(dict.fromkeys(_as_list(metrics)))
    if not names or not all(name.strip() for name in names):
        raise InputError("give at least one metric, each with a name")
    if blank not in (None, "zero", "skip"):
        raise InputError(f"`blank` is {blank!r}: give 'zero' or 'skip'")
    if user and rows_are_users:
        raise InputError("--user joins rows and --rows-are-users keeps them apart: give only one")
    lower = _lower_metrics(_as_list(lower_is_better), names)
    asked = Question(
        arm=arm,
        control=cell_text(control) or "",
        metrics=names,
        user=user,
        covariate=covariate,
        weights=None if weights is None else {cell_text(k) or "": w for k, w in weights.items()},
        blank=blank,
        rows_are_users=rows_are_users,
    )
    sample = read_sample(table, asked)
    described = [_describe(sample, name, lower=name in lower) for name in names]
    return _report(_title(table), sample, described)


def _report(title: str, sample: TableOfUsers, metrics: list[Description]) -> Report:
    arms, primary, alpha = sample.arms, metrics[0], Plan().alpha
    control, now = arms.names[0], datetime.now(UTC).replace(microsecond=0)
    users = {
        name: int(np.count_nonzero(sample.users.arm == at)) for at, name in enumerate(arms.names)
    }
    everyone, variations = moments_without(sample, primary.name, _other_choices(sample, primary))
    moments = {primary.name: everyone}
    moments |= {other.name: moments_without(sample, other.name, {})[0] for other in metrics[1:]}
    split = _sample_ratio(users, arms.shares)
    return Report(
        experiment=title,
        as_of=now,
        control=control,
        primary=primary.name,
        arms={
            name: ArmSummary(users=count, share=arms.shares[name] if arms.shares else None)
            for name, count in users.items()
        },
        checks={"sample_ratio": split} | sample.checks,
        metrics=metric_results(
            metrics, moments, control=control, primary=primary.name, alpha=alpha
        ),
        decision=decide_fixed(
            Criterion(primary.name, better=primary.better, share=primary.binary),
            control,
            moments[primary.name],
            at=now,
            alpha=alpha,
            ratio_ok=split.ok,
        ),
        uncertainty=uncertainty(
            moments[primary.name],
            variations,
            control=control,
            alpha=alpha,
            share=primary.binary,
        ),
    )


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _lower_metrics(lower: list[str], metrics: list[str]) -> set[str]:
    for name in lower:
        if fold(name) not in map(fold, metrics):
            raise InputError(
                f"lower is better for {named(name)}, but the metrics are {listed(metrics)}"
            )
    return {metric for metric in metrics if fold(metric) in map(fold, lower)}


def _title(table: Source) -> str:
    if not isinstance(table, str | os.PathLike):
        return "table"
    return Path(Path(table).name.removesuffix(".gz")).stem


def _describe(sample: TableOfUsers, name: str, *, lower: bool) -> Description:
    values, *denominator = sample.values[name]
    binary = not denominator and is_yes_or_no(values)
    if denominator:
        about = f"{name}, each summed over all users"
    else:
        about = f"Share of users with {name}" if binary else f"Mean of {name} per user"
    return Description(
        name=name,
        about=about,
        unit="share" if binary else "number",
        better="lower" if lower else "higher",
        binary=binary,
    )


def _other_choices(sample: TableOfUsers, primary: Description) -> dict[str, NDArray[np.bool_]]:
    """The users whom each other defensible analysis of a table would leave out."""
    choices = {"without users seen in two arms": sample.users.in_two_arms}
    values = sample.values[primary.name][0]
    if not primary.binary:
        choices["without the 0.1% of users with the largest values"] = _largest(values)
    return {choice: users for choice, users in choices.items() if users.any()}


def _largest(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The users above a high quantile of those who have a value."""
    last = int(np.count_nonzero(~np.isnan(values))) - 1
    above = last - math.ceil(last * (1 - _LARGEST_SHARE))
    if above < 1:
        return np.zeros(len(values), bool)
    top = np.asarray(pc.top_k_unstable(pa.array(values), above + 1))
    return np.asarray(values > values[top].min())


def _sample_ratio(users: Mapping[str, int], shares: Mapping[str, float] | None) -> Check:
    split = sample_ratio(users, shares or dict.fromkeys(users, 1.0))
    check = checks.sample_ratio(split, read_once=True)
    if shares:
        return check
    return Check(
        ok=None,
        p=check.p,
        detail="The planned split was not given, so p is against an even one.",
        advice="Give the planned split with --weights: users lost from one arm bias a test.",
    )
