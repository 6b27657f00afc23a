"""From a user's id to a number in [0, 1), and from that to an arm, as GrowthBook's SDKs do it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

Range = tuple[float, float]


def bucket(seed: str, user: str) -> float:
    """The user's place in an experiment: GrowthBook's hash version 2."""
    return _fnv1a(str(_fnv1a(user, _hash_of_seed(seed)))) % 10_000 / 10_000


def layer_bucket(layer: str, user: str) -> float:
    """The user's place in a layer, as a GrowthBook filter gives it.

    Not its namespaces' single hash, under which a place in "layer1" gives away that in "layer2".
    The prefix keeps a layer apart from an experiment whose seed is the layer's name.
    """
    return bucket(f"layer:{layer}:", user)


def drop_bucket(seed: str, dropped: str, user: str) -> float:
    """The place, among the arms that were left, of a user whose arm was dropped."""
    return bucket(f"{seed}:drop:{dropped}:", user)


def arm_ranges(shares: Iterable[float], traffic: float) -> list[Range]:
    """Each arm's buckets. A range's start ignores `traffic`, so raising that moves nobody."""
    ranges, start = [], 0.0
    for share in shares:
        ranges.append((start, start + traffic * share))
        start += share
    return ranges


def choose(place: float, ranges: Sequence[Range]) -> int | None:
    """The index of the range that holds a place, if any does."""
    for index, (start, end) in enumerate(ranges):
        if start <= place < end:
            return index
    return None


def _fnv1a(text: str, value: int = 0x811C9DC5) -> int:
    """32-bit FNV-1a over UTF-16 code units, which is what JavaScript's strings hold."""
    units = text.encode() if text.isascii() else memoryview(text.encode("utf-16")).cast("H")[1:]
    for unit in units:
        value = (value ^ unit) * 0x01000193 & 0xFFFFFFFF
    return value


# The hash of a seed and a user goes on from that of the seed.
_hash_of_seed = lru_cache(maxsize=10_000)(_fnv1a)
