"""A choice of what to hide, checked before any data is read."""

from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from armwise.errors import InputError
from armwise.results.backtest import Method

MAX_FOLDS = 100
DEFAULT_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """How to split. A setting that the method would ignore is refused."""

    by: Method = "time"
    share: float | None = None
    folds: int = 1
    seed: int = 0
    # By time: hide from this moment on, in place of a share.
    at: datetime | None = None
    # By users: how many of each held-out user's items stay in training.
    given: int = 0

    def __post_init__(self) -> None:
        if self.by not in get_args(Method):
            raise InputError(f"`by` is {self.by!r}: choose from {', '.join(get_args(Method))}")
        if self.share is not None and not 0 < self.share < 1:
            raise InputError(f"`share` is {self.share:g}: give a part between 0 and 1, such as 0.2")
        fewest = 2 if self.by == "kfold" else 1
        if not fewest <= self.folds <= MAX_FOLDS:
            raise InputError(f"`folds` is {self.folds}: give {fewest} to {MAX_FOLDS}")
        if self.seed < 0 or self.given < 0:
            raise InputError("`seed` and `given` cannot be negative")
        if self.share is not None and self.by in ("kfold", "leave-one-out"):
            raise InputError(f"a split by {self.by} takes no `share`: `folds` sets what is hidden")
        if self.at is not None and (self.by != "time" or self.share is not None):
            raise InputError("`at` is for a split by time, in place of `share`")
        if self.given and self.by != "users":
            raise InputError("`given` is for a split by users")

    @property
    def hidden_share(self) -> float:
        """The share asked for, or the default."""
        return DEFAULT_SHARE if self.share is None else self.share

    @property
    def goes_by_order(self) -> bool:
        """Whether times decide what is hidden, where the data has them."""
        return self.by in ("time", "last", "leave-one-out") or self.given > 0

    def about(self, has_times: bool) -> str:
        """What is hidden, in words."""
        share = f"{self.hidden_share * 100:g}%"
        latest = f"everything from {self.at:%Y-%m-%d %H:%M} UTC" if self.at else f"the last {share}"
        return {
            "time": f"{latest} in time",
            "last": f"the last {share} of each user's items",
            "leave-one-out": "each user's latest item"
            if has_times
            else "a random item of each user",
            "random": f"a random {share} of the user-item pairs",
            "kfold": f"each of {self.folds} random parts in turn",
            "users": f"a random {share} of the users"
            + (f", but for {self.given} items each" if self.given else ", whole"),
        }[self.by]
