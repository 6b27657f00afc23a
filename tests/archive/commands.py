"""The command, run in the test's own process and folder."""

import json

import pytest
from typer.testing import CliRunner

from armwise_service.cli.main import app
from armwise_service.settings import Settings


@pytest.fixture
def armwise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unset = dict.fromkeys(Settings().environment())

    def run(*arguments, data="data", input=None):
        done = CliRunner().invoke(
            app, arguments, input, env=unset | {"ARMWISE_DATA": data}, catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def exported(armwise, *arguments, **where):
    return [json.loads(line) for line in armwise("export", *arguments, **where).splitlines()]
