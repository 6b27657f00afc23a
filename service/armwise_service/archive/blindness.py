"""Which experiments' outcomes must not show through another's report."""

from armwise_service.archive.snapshot import DataSnapshot


def blind_keys(taken: DataSnapshot) -> set[str]:
    """Those that are blind now."""
    return {key for key, one in taken.defined.items() if one.plan.blind and not one.unblinded}
