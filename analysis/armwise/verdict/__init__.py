"""From what is known at each look to one verdict, and why."""

from armwise.verdict.decision import decide, is_blind, update_record
from armwise.verdict.evidence import MAX_SKEWNESS
from armwise.verdict.fixed import decide_fixed
from armwise.verdict.harm import harm_alerts
from armwise.verdict.looks import take_look
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.rules import Criterion, Rules
from armwise.verdict.schedule import SETTLING, Calendar

__all__ = [
    "MAX_SKEWNESS",
    "SETTLING",
    "Calendar",
    "Criterion",
    "Observations",
    "Rules",
    "Snapshot",
    "Subset",
    "decide",
    "decide_fixed",
    "harm_alerts",
    "is_blind",
    "take_look",
    "update_record",
]
