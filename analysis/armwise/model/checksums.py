"""The checksum of an experiment's frozen parts.

Version 1 also covered the parts of the plan that decide nothing. An experiment that was created
under it keeps that checksum for good, with those parts as they were at its start.
"""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import chain, combinations, islice, product
from typing import Any

import msgspec

CHECKSUM_VERSION = 2
# Enough for every choice among twelve parts.
_MOST_TRIED = 5000

# Some fields of a plan, by name.
PlanParts = Mapping[str, Any]


def checksum_of(frozen: Mapping[str, Any], unfrozen: PlanParts | None = None) -> str:
    """With `unfrozen`, that of version 1. Those parts never take the place of a frozen one."""
    plan, more = frozen["plan"], unfrozen or {}
    metrics = {**more.get("metrics", {}), **plan.get("metrics", {})}
    whole = {**frozen, "plan": {**more, **plan} | ({"metrics": metrics} if metrics else {})}
    # 7 and 7.0 are one value, and must give one checksum.
    parts = msgspec.json.Decoder(float_hook=_number).decode(msgspec.json.encode(whole))
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def before_additions(unfrozen: PlanParts) -> Iterator[PlanParts]:
    """What these parts may have been before some were added, the likeliest first."""
    metrics = [("metrics", name) for name in unfrozen.get("metrics", {})]
    segments = [("segments", place) for place in range(len(unfrozen.get("segments", [])))]
    others = [(name, None) for name in unfrozen if name not in ("metrics", "segments")]
    parts: list[tuple[str, Any]] = [*metrics, *segments, *others]
    at_the_ends = (
        [*metrics[m:], *segments[s:]]
        for m, s in product(range(len(metrics), -1, -1), range(len(segments), -1, -1))
    )
    anywhere = (some for count in range(len(parts)) for some in combinations(parts, count + 1))
    for added in map(set, islice(chain(at_the_ends, anywhere), _MOST_TRIED)):
        kept = {name: unfrozen[name] for name, _ in others if (name, None) not in added}
        lists = {
            "metrics": {n: unfrozen[of][n] for of, n in metrics if (of, n) not in added},
            "segments": [unfrozen[of][n] for of, n in segments if (of, n) not in added],
        }
        yield kept | {name: value for name, value in lists.items() if value}


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value
