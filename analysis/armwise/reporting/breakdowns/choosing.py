"""From the name that a user gives to a cut, and the cuts that every report makes."""

import re
from collections.abc import Collection
from functools import cached_property

from armwise.files.names import listed, named, quoted, suggest
from armwise.metrics import needs
from armwise.metrics.metric import Metric
from armwise.metrics.quantities import FIELD_NAME
from armwise.model.experiment import Experiment
from armwise.queries.study import Study
from armwise.reporting.breakdowns import of_lists, of_users
from armwise.reporting.breakdowns.cuts import Cut, People
from armwise.reporting.breakdowns.of_lists import ListCut
from armwise.reporting.breakdowns.of_tests import OtherTests
from armwise.reporting.question import (
    ATTRIBUTE,
    BUILT_IN_CUTS,
    EXPERIMENT,
    Asked,
    QuestionError,
    cut_of_segment,
)
from armwise.reporting.selection import ChosenMetrics
from armwise.reporting.table import VARIETY

# A new value has the stored rows made anew, which a model that is named by its day would do daily.
_MOST_MODELS_KEPT = 5
_ALSO_KEPT = ("clicks", "uptake")


class Cuts:
    """The cuts of one experiment, each with the metrics that it takes."""

    def __init__(
        self,
        study: Study,
        experiment: Experiment,
        chosen: ChosenMetrics,
        asked: Asked,
        blind_others: Collection[str],
    ) -> None:
        self._study, self._experiment, self._chosen = study, experiment, chosen
        self._asked, self._blind_others = asked, blind_others
        # The name of each segment's cut -> its attribute.
        self.segments = {cut_of_segment(name): name for name in experiment.plan.segments}
        usual = dict.fromkeys(filter(None, [chosen.primary, chosen.named("ctr")]))
        self.usual = [metric for metric in usual if metric.statistic not in VARIETY]
        self._named = [self._metric(name) for name in dict.fromkeys(asked.metrics)]

    def to_tally(self) -> list[Metric]:
        """What a report should tally with its own metrics, to save a second pass over the events.

        Stored rows have the usual breakdowns ready, and do not change with the question.
        """
        placement, model = self._of_lists["placement"], self._of_lists["model"]
        wanted = [(placement, self.usual_of(placement))] if len(placement.parts) > 1 else []
        if self._study.is_stored:
            ready = [placement, self._of_lists["position"]] if placement.parts else []
            ready += [model] if len(model.parts) <= _MOST_MODELS_KEPT else []
            wanted += [(cut, self._default_of(cut)) for cut in ready]
            wanted.append((placement, [*filter(None, map(self._chosen.named, _ALSO_KEPT))]))
        else:
            asked = (self._of_lists.get(self._name(by)) for by in self._asked.by)
            wanted += [(cut, self.asked_of(cut)) for cut in asked if cut]
        narrowed = (one for cut, own in wanted for one in cut.all_metrics(own))
        return [of_users.CAME_BEFORE, *narrowed]

    def usual_of(self, cut: Cut) -> list[Metric]:
        """The metrics that every report has in a cut."""
        return [one for one in self.usual if not isinstance(cut, ListCut) or cut.narrows(one)]

    def asked_of(self, cut: Cut) -> list[Metric]:
        """The metrics of a cut that was asked for."""
        return self._named or self._default_of(cut)

    def _default_of(self, cut: Cut) -> list[Metric]:
        """Nearly everyone is shown every position, so its viewers would tell nothing."""
        return (self.usual_of(cut) if cut.by == "position" else []) or self.usual

    def unasked(self, people: People, others: OtherTests) -> list[Cut]:
        """The placements, the plan's segments, new and returning users, and the other tests."""
        placement = self._of_lists["placement"]
        found: list[Cut] = [placement] if len(placement.parts) > 1 else []
        found += [self._segment(people, by) for by in self.segments]
        if "returning" not in self.segments:
            found.append(of_users.by_returning(people.everyone))
        tests = others.searched(self.usual)
        found += [cut for cut in tests if cut.can_be_compared and cut.key not in self._blind_others]
        return [cut for cut in found if self.usual_of(cut)]

    def asked(self, people: People, others: OtherTests) -> list[Cut]:
        """The cuts that the question names."""
        names = dict.fromkeys(map(self._name, self._asked.by))
        return [self._cut(by, people, others) for by in names]

    def _name(self, by: str) -> str:
        """A built-in cut may be typed in any case. An attribute's name is as the app sends it."""
        tidied = by.strip().lower()
        return tidied if tidied in BUILT_IN_CUTS and by not in self.segments else by.strip()

    def _cut(self, by: str, people: People, others: OtherTests) -> Cut:
        if by in self.segments:
            return self._segment(people, by)
        if by in self._of_lists or by == "category":
            if not self._of_lists["placement"].parts:
                raise QuestionError(
                    f"there is no breakdown by {by}: send `impression` events that name the "
                    "experiment"
                )
            if by in ("model", "category"):
                self._require_no_blind_lists(by, others)
            return self._of_lists.get(by) or self._categories(people)
        if by == "week":
            return of_users.by_week()
        if by == "returning":
            return of_users.by_returning(people.everyone)
        if by.startswith(EXPERIMENT):
            return self._other_test(others, by.removeprefix(EXPERIMENT))
        return self._attribute(people, by)

    def _require_no_blind_lists(self, by: str, others: OtherTests) -> None:
        """A holdback's lists are those of other tests too, whose arms these cuts tell apart."""
        blind = [key for key in others.keys if key in self._blind_others]
        if blind and self._experiment.design == "holdback":
            raise QuestionError(f"{blind[0]} is blind, and a breakdown by {by} could show its arms")

    def _categories(self, people: People) -> Cut:
        if self._experiment.design == "interleave":
            raise QuestionError("an interleaved test has no breakdown by category")
        panel = people.users.panel
        found = self._study.run.using({"item_counts": panel[1]}).rows("categories") if panel else []
        if not any(row["category"] is not None for row in found):
            raise QuestionError("no item has a category: import a catalogue of the items first")
        return of_lists.by_category(found, has_lines=needs.PRICES in self._chosen.inventory.met)

    def _segment(self, people: People, by: str) -> Cut:
        found = of_users.by_attribute(people.everyone, by, self.segments[by])
        return found or of_users.by_nothing(by)

    def _attribute(self, people: People, by: str) -> Cut:
        name = by.removeprefix(ATTRIBUTE)
        if re.match(FIELD_NAME, name) and (cut := of_users.by_attribute(people.everyone, by, name)):
            return cut
        choices = list(dict.fromkeys([*BUILT_IN_CUTS, *self.segments]))
        advice = suggest(by, choices) or (
            f". Choose from {listed([*choices, EXPERIMENT + 'KEY'], most=20)}, or add it to "
            "`plan.segments`, so that the service logs it from now on"
        )
        raise QuestionError(f"no user's first exposure has the attribute {named(by)}{advice}")

    def _other_test(self, others: OtherTests, key: str) -> Cut:
        if key in self._blind_others and key != self._experiment.key:
            raise QuestionError(f"{key} is blind, and a breakdown by its arms would show them")
        cut = others.cut(key, self._named or self.usual) if key in others.keys else None
        if not (cut and cut.users):
            there = f": the log has {listed(others.keys)}" if others.keys else ""
            raise QuestionError(f"no user was also in another experiment {quoted(key)}{there}")
        return cut

    def _metric(self, name: str) -> Metric:
        chosen = self._chosen
        metric = chosen.named(name) or chosen.named(name.strip().lower())
        if metric and metric.statistic in VARIETY:
            raise QuestionError(
                f"{metric.name} has no breakdown, as it is of all of an arm's lists together"
            )
        if metric:
            return metric
        if name in chosen.left_out:
            raise QuestionError(f"the report has no {name}. {chosen.left_out[name]}")
        names = [one.name for one in chosen.shown]
        advice = suggest(name, names) or f": it has {listed(names, most=50)}"
        raise QuestionError(f"the report has no metric {named(name)}{advice}")

    @cached_property
    def _of_lists(self) -> dict[str, ListCut]:
        lists = self._study.list_names()
        return {
            "placement": of_lists.by_field("placement", lists),
            "model": of_lists.by_field("model", lists),
            "position": of_lists.by_position(self._experiment.plan.cutoff),
        }
