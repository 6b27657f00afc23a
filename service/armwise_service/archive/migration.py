"""Format 1 had no records. What it had decided is in each experiment's last report, in the log."""

from collections.abc import Collection

import msgspec

from armwise.errors import InputError
from armwise.results.decision import Decision
from armwise.results.record import Record
from armwise_service.log.reports import Reports, StoredReport

_EARLIER_RULES = ("alpha_spending", "always_valid")


class _Decided(msgspec.Struct):
    decision: Decision


def earlier_record(key: str, stored: StoredReport) -> Record:
    """The verdict and harm alerts of a report of format 1. For any other it is empty."""
    if stored.stamp.format > 1:
        return Record()
    try:
        decision = msgspec.json.decode(stored.report, type=_Decided).decision
    except msgspec.DecodeError as error:
        raise InputError(f"the log's last report of {key} cannot be read: {error}") from None
    decided = decision.rule in _EARLIER_RULES and decision.verdict != "continue"
    return Record(earlier=decision if decided else None, harm=decision.harm)


def earlier_reports(reports: Reports, keys: Collection[str]) -> dict[str, StoredReport]:
    """Those of these experiments' last reports that are still of format 1."""
    old = [key for key, stamp in reports.stamps().items() if stamp.format == 1 and key in keys]
    return {key: stored for key in old if (stored := reports.stored(key))}
