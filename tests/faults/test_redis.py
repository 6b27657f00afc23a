"""One Redis fails in each way that it can, while the shop is open."""

import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from armwise_service.log.base import FORMAT
from armwise_service.log.redis_keys import STREAMS, table_key
from tests.faults.proxy import start_proxy
from tests.faults.rig import serve
from tests.faults.shop import Shop, log_entries, stored_twice
from tests.support.redis import client, module_redis, start_redis
from tests.support.service import eventually

__all__ = ["module_redis"]


@pytest.fixture(scope="module")
def service(tmp_path_factory, redis):
    # One web worker, so that no other could answer for it while it waits.
    with serve(tmp_path_factory.mktemp("service"), redis.url) as running:
        eventually(lambda: "Archiving to" in running.output())
        yield running


@pytest.fixture
def shop(service):
    with Shop(service) as opened:
        opened.sells()
        yield opened


@contextmanager
def killed(redis):
    redis.kill()
    try:
        yield
    finally:
        redis.start()


@contextmanager
def frozen(redis):
    redis.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        redis.process.send_signal(signal.SIGCONT)


@contextmanager
def full(redis):
    admin = client(redis)
    admin.set("ballast", bytes(8 << 20))
    admin.config_set("maxmemory", "8mb")
    try:
        yield
    finally:
        admin.delete("ballast")
        admin.config_set("maxmemory", 0)


def outlasts(shop):
    """While the fault lasts, users get arms and nothing is acknowledged."""
    shop.is_refused()
    acknowledged = len(shop.acknowledged)
    shop.assigns(50)
    assert len(shop.acknowledged) == acknowledged


def test_redis_is_killed(shop, redis):
    for _ in range(3):
        with killed(redis):
            outlasts(shop)
        shop.sells()
    shop.audit()


def test_redis_is_frozen(shop, redis):
    seen = len(shop.refusals)
    with frozen(redis):
        # One after another. Had each waited out a timeout, they would take ten minutes.
        shop.assigns(300)
        # Nor does a request that does wait hold up the others in its process.
        eventually(lambda: any(meanwhile >= 10 for _, meanwhile in shop.refusals[seen:]))
    shop.sells()
    shop.audit()


def test_redis_is_out_of_memory(shop, redis, service):
    with full(redis):
        outlasts(shop)
        eventually(lambda: log_entries(service) == 0)
    shop.sells()
    shop.audit()


def test_redis_refuses_writes_after_a_failed_save(shop, redis):
    admin, in_the_way = client(redis), redis.folder / "dump.rdb"
    in_the_way.mkdir()
    admin.config_set("save", "3600 1")
    try:
        admin.bgsave()
        eventually(lambda: admin.info()["rdb_last_bgsave_status"] == "err")
        outlasts(shop)
        assert "errorstat_MISCONF" in admin.info("errorstats")
    finally:
        in_the_way.rmdir()
        admin.bgsave()
    shop.sells()
    shop.audit()


def test_redis_is_wiped_after_archiving(shop, redis, service):
    # A full Redis takes nothing new, so the archive catches up although users keep coming.
    with full(redis):
        eventually(lambda: client(redis).xlen(STREAMS[0]) == 0)
        with killed(redis):
            shutil.rmtree(redis.folder)
    shop.sells()
    eventually(lambda: client(redis).hexists(table_key("experiments"), shop.key))
    shop.audit()


@pytest.mark.parametrize("outage", [killed, frozen])
def test_the_service_restarts_while_redis_is_down(shop, redis, service, outage):
    with outage(redis):
        outlasts(shop)
        service.kill()
        service.start()
        shop.assigns(50)
    shop.sells()
    shop.audit(downtime=True)


def test_a_web_worker_is_replaced_while_redis_holds_a_newer_format(shop, redis, service):
    admin, meta = client(redis), table_key("meta")
    admin.hset(meta, "format", FORMAT + 1)
    try:
        [old] = service.web_worker_pids()
        os.kill(old, signal.SIGKILL)
        shop.assigns(50)
    finally:
        admin.hset(meta, "format", FORMAT)
    shop.audit(downtime=True)


def test_the_connection_is_cut_in_the_middle_of_a_reply(tmp_path):
    with (
        start_redis(tmp_path / "redis") as redis,
        start_proxy(redis) as proxy,
        serve(tmp_path, proxy.url) as service,
        Shop(service) as shop,
    ):
        # Storing purchases and the outbox, then the worker's reading and deleting.
        for words in (b'"conversion"', b'"exposure"', b"\nXRANGE", b"XDEL"):
            shop.sells()
            proxy.cuts += [words] * 2
            eventually(lambda: not proxy.cuts)
        shop.sells()
        shop.audit()
        assert stored_twice(service, shop)
