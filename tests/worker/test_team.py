"""Several workers on one log."""

from armwise_service.log.leases import Leases
from armwise_service.worker.team import Team, worker_id
from tests.support.stored import batch, worker_of

KEYS = [f"test-{number}" for number in range(60)]


def test_workers_divide_the_reports_and_take_over_only_those_of_a_dead_one(storage):
    def shares(*teams):
        for team in teams:
            team.heartbeat()
        return [set(team.own(KEYS)) for team in teams]

    now = [0]
    teams = [Team(Leases(storage.log, name, lambda: now[0])) for name in "abc"]
    before = shares(*teams)
    assert sorted(key for share in before for key in share) == sorted(KEYS)
    assert all(before)
    now[0] = 29
    assert shares(*teams[:2]) == before[:2]
    now[0] = 31
    a, b = shares(*teams[:2])
    assert (a >= before[0], b >= before[1], a ^ b) == (True, True, set(KEYS))
    assert shares(*teams) == before


def test_a_restarted_worker_has_its_id_and_a_second_one_another(tmp_path):
    with worker_id(tmp_path / "ids") as first, worker_id(tmp_path / "ids") as second:
        assert first != second
    with worker_id(tmp_path / "ids") as again, worker_id(tmp_path / "elsewhere") as other:
        assert again == first != other


def test_a_worker_leaves_the_log_to_one_that_is_archiving_it(storage):
    other = Leases(storage.log, "other")
    storage.log.append(batch(1))
    assert other.take("archiving", 3600)
    worker_of(storage).archive_if_due()
    assert storage.log.backlog().entries == 1
    other.release("archiving")
    worker_of(storage).archive_if_due()
    assert storage.log.backlog().entries == 0
    assert other.take("archiving", 3600)
