"""What each arm recommends."""

import msgspec


class ShownItem(msgspec.Struct, frozen=True, kw_only=True):
    """An item, with its share of all the items that an arm showed and of the control's."""

    item: str
    title: str | None
    share: float
    control_share: float | None


class ArmItems(msgspec.Struct, frozen=True, kw_only=True):
    """One arm's items. The control has only `distinct` and `top`, as have all if it shows none."""

    distinct: int
    top: list[ShownItem]
    gained: list[ShownItem] = []
    lost: list[ShownItem] = []
    # The sum over the items of the smaller of the two shares.
    overlap: float | None = None
    # The same for two random halves of both arms' users: what arms that are alike would have.
    overlap_by_chance: float | None = None


class Recommended(msgspec.Struct, frozen=True, kw_only=True):
    """The items in the same number of lists from each arm that is still shown any."""

    arms: dict[str, ArmItems] = {}
    # Diversity, novelty and the like were measured for one user in so many.
    measured_one_in: int = 1
