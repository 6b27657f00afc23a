"""Every experiment and placement of a service, ready to answer requests."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from armwise.model.experiment import Experiment
from armwise.model.placement import Placement
from armwise_service.assignment.assigner import Assigner
from armwise_service.assignment.lineup import Lineup


class Programme:
    """One version of the definitions. It takes over what has not changed since `former`."""

    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        placements: Mapping[str, Placement],
        former: "Programme | None" = None,
    ) -> None:
        known = former.assigners if former else {}
        self.assigners: Mapping[str, Assigner] = {
            key: known[key] if key in known and known[key].experiment is one else Assigner(one)
            for key, one in sorted(experiments.items())
        }
        self.placements = placements
        self._listing: dict[str, list[Experiment]] = defaultdict(list)
        for experiment in experiments.values():
            for name in experiment.placements:
                self._listing[name].append(experiment)
        self._lineups: dict[str, Lineup] = {}

    @property
    def placement_names(self) -> list[str]:
        """Those that have a default, or that some experiment lists."""
        return sorted({*self.placements, *self._listing})

    def lineup(self, name: str, now: datetime) -> Lineup | None:
        """None if the placement has nothing to serve. It is worked out when first asked for."""
        lineup = self._lineups.get(name)
        if lineup is None or now >= lineup.until:
            if name not in self._listing and name not in self.placements:
                return None
            lineup = Lineup(name, self.placements.get(name), self._listing.get(name, []), now)
            self._lineups[name] = lineup
        return None if lineup.is_empty else lineup
