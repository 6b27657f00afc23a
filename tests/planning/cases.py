from datetime import UTC, datetime

import msgspec

from armwise.model.definition import Definition
from armwise.planning import parse_baselines, simulated_users

SATURDAY = datetime(2026, 1, 3, tzinfo=UTC)


def setup(*baselines, weights=(1, 1), traffic=1.0, design="split", stop=None, **plan):
    """A definition, and simulated users with these baselines."""
    arms = [{"name": f"arm {place}", "weight": weight} for place, weight in enumerate(weights)]
    fields = {"key": "k", "control": "arm 0", "arms": arms, "traffic": traffic, "plan": plan}
    definition = msgspec.convert(fields | {"design": design, "stop": stop}, Definition)
    given = parse_baselines(baselines, definition.plan.primary_for(design))
    return definition, simulated_users(definition, given)
