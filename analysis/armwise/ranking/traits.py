"""Measures of what kind of items a list holds, whatever its user made of them.

They rest on a past in which some users chose items. A term may read these of an item in a list:

    users       how many of them chose it
    everyone    how many chose anything; null if nobody did
    in_head     1 if it is among the most chosen fifth of the chosen items, else 0
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# The past of the worked examples, in which five users chose five items: item -> its users.
EXAMPLE_PAST = {"boot": "ABCD", "clog": "AB", "cap": "E", "hat": "A", "bag": "C"}
EXAMPLE_CATEGORIES = {"boot": "shoes", "clog": "shoes", "cap": "hats", "hat": "hats"}


@dataclass(frozen=True, kw_only=True)
class Trait:
    """One such measure. The tests score every example."""

    name: str
    about: str
    # The list's value is the mean of this over its items. Diversity is of pairs, and has none.
    term: str | None
    better: Literal["higher", "lower"] = "higher"
    is_share: bool = False
    # A list, and its value.
    example: tuple[Sequence[str], float]


DIVERSITY = Trait(
    name="diversity",
    about="Share of the pairs of items in a list that are of different categories",
    term=None,
    is_share=True,
    # The bag has no category. Of the three pairs that are left, one is alike.
    example=(("boot", "clog", "cap", "bag"), 2 / 3),
)

NOVELTY = Trait(
    name="novelty",
    about="How little known a list's items are: −log2 of the share of users who had chosen each",
    # Multiples of 2^-36 add up to the same sum in any order.
    term=f"FLOOR(LOG2(CAST(everyone AS DOUBLE) / GREATEST(users, 1)) * {2**36}) / {2**36}",
    # An item that nobody chose counts as chosen once: (log2(5 / 4) + log2(5 / 1)) / 2.
    example=(("boot", "new"), 1.321928),
)

POPULARITY = Trait(
    name="popularity",
    about="Popularity bias: the mean number of users who had chosen each of a list's items",
    term="users",
    better="lower",
    example=(("boot", "clog", "new"), (4 + 2 + 0) / 3),
)

LONG_TAIL = Trait(
    name="long_tail",
    about="Share of a list's items that were not among the most chosen fifth",
    term="1 - in_head",
    is_share=True,
    example=(("boot", "clog", "cap", "new"), 3 / 4),
)

TRAITS = {trait.name: trait for trait in (DIVERSITY, NOVELTY, POPULARITY, LONG_TAIL)}
# What else is known of a list. Its diversity is least if the items with no category are all of its
# commonest one, and most if each is of another.
OF_CATEGORIES = ("places", "categorised", "least_diversity", "most_diversity")


def item_traits(choices: object, categories: object) -> str:
    """A query for what the measures read of each item. `kind` is its category as a number.

    `choices` has an `item` and its number of users `n`; with no item, `n` is of all users.
    `categories` has an `item` and its `category`. Items tied at the head's edge are in the tail.
    """
    return f"""
        SELECT COALESCE(p.item, c.item) AS item, c.kind, p.users, p.in_head, a.everyone
        FROM (
            SELECT item, n AS users, CASE
                WHEN 5 * COUNT(*) OVER (ORDER BY n DESC) <= COUNT(*) OVER () THEN 1 ELSE 0
            END AS in_head
            FROM {choices} WHERE item IS NOT NULL
        ) AS p
        FULL JOIN (
            SELECT item, CAST(DENSE_RANK() OVER (ORDER BY category) AS INTEGER) AS kind
            FROM {categories} WHERE category IS NOT NULL
        ) AS c ON p.item = c.item
        CROSS JOIN (SELECT MAX(n) AS everyone FROM {choices} WHERE item IS NULL) AS a"""


def list_traits(shown: object, items: object, carried: Sequence[str] = ()) -> str:
    """A query for each `slate` with every measure and `OF_CATEGORIES`, null where not defined.

    `shown` has a `slate` and an `item` for each place, and the slate's `carried` columns. `items`
    is a result of `item_traits`.
    """
    terms = {trait.name: trait.term for trait in TRAITS.values() if trait.term}
    kept = "".join(f"MIN({name}) AS {name}, " for name in carried)
    sums = ", ".join(
        f"SUM(CASE WHEN everyone > 0 THEN CAST({term} AS DOUBLE) END) AS {name}"
        for name, term in terms.items()
    )
    means = ", ".join(f"SUM({name}) / SUM(places) AS {name}" for name in terms)
    alike = "CAST(SUM(alike * (alike - 1)) AS DOUBLE)"
    unknown, pairs = "SUM(places - alike)", "NULLIF(SUM(places) * (SUM(places) - 1), 0)"
    return f"""
        SELECT slate, {kept}{means},
            CAST(SUM(places) AS BIGINT) AS places, CAST(SUM(alike) AS BIGINT) AS categorised,
            1 - ({alike} + {unknown} * (2 * MAX(alike) + {unknown} - 1))
                / {pairs} AS least_diversity,
            1 - {alike} / {pairs} AS most_diversity,
            1 - {alike}
                / NULLIF(SUM(alike) * (SUM(alike) - 1), 0) AS {DIVERSITY.name}
        FROM (
            SELECT slate, {kept}COUNT(*) AS places, COUNT(kind) AS alike, {sums}
            FROM (
                SELECT
                    s.*, i.kind, a.everyone,
                    COALESCE(i.users, 0) AS users, COALESCE(i.in_head, 0) AS in_head
                FROM {shown} AS s
                LEFT JOIN {items} AS i ON s.item = i.item
                CROSS JOIN (SELECT MAX(everyone) AS everyone FROM {items}) AS a
            ) AS each_place
            GROUP BY slate, kind
        ) AS each_kind
        GROUP BY slate"""
