"""Copies of the data that releases have stored, for a test to open."""

import json
import shutil

from armwise_service.settings import Settings
from tests.support.redis import client


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def copy_stored(request, stored):
    """Its settings. The log is of the kind that the fixture's parameter names."""
    data = request.getfixturevalue("tmp_path") / "data"
    shutil.copytree(stored / "data", data)
    if request.param == "sqlite":
        return Settings(data=data)
    (data / "log.sqlite").unlink()
    url = request.getfixturevalue("redis_url")
    for command in lines(stored / "redis.jsonl"):
        client(request.getfixturevalue("redis_server")).execute_command(*command)
    return Settings(data=data, redis_url=url)
