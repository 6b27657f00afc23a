import json
import subprocess

import pytest
import urllib3

from tests.support.cli import COMMAND, armwise, clean_environment
from tests.support.needs import program
from tests.support.service import free_port


def test_the_demo_finds_the_true_effects(tmp_path):
    program("redis-server")
    # Were the demo to take the user's own settings, it would fail on this one.
    production = {"ARMWISE_REDIS_URL": f"redis://127.0.0.1:{free_port()}", "TMPDIR": str(tmp_path)}
    done = armwise("demo", "--json", "--out", tmp_path / "out", env=production)
    result = json.loads(done.stdout)

    decision = result["report"]["decision"]
    assert (decision["verdict"], decision["arm"]) == ("ship", "neighbours")
    assert all(check["ok"] is not False for check in result["report"]["checks"].values())
    held = {
        row["name"]: row["interval"][0] <= row["true"] <= row["interval"][1]
        for row in result["truth"]
    }
    assert held["conversion lift"]
    assert sum(held.values()) >= len(held) - 1 >= 8
    assert [(one["experiment"], one["reason"], list(one["lists"])) for one in result["stages"]] == [
        ("home-feed", "bucketed", ["bestsellers", "neighbours"]),
        ("home-feed", "shipped", ["neighbours"]),
        ("home-feed-mix", "bucketed", ["mix", "neighbours"]),
    ]
    assert "<svg" in (tmp_path / "out" / "home-feed.html").read_text()
    assert not list(tmp_path.glob("armwise-demo-*"))


@pytest.mark.slow
def test_with_a_holdout_the_share_bought_anyway_holds_the_truth(tmp_path):
    result = json.loads(armwise("demo", "--holdout", "--json", "--out", tmp_path).stdout)
    [row] = [row for row in result["truth"] if row["name"] == "bought anyway"]
    low, high = row["interval"]
    assert low <= row["true"] <= high < 0.5


def test_a_kept_demo_serves_until_it_is_stopped_and_then_leaves_nothing(tmp_path):
    command = [*COMMAND, "demo", "--keep", "--users", "100"]
    env = clean_environment(TMPDIR=str(tmp_path), COLUMNS="200")
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            said, settings = "", {}
            while "ARMWISE_ADMIN_KEY" not in settings:
                said += (line := demo.stdout.readline())
                assert line, said
                settings.update(word.split("=") for word in line.split() if "ARMWISE_" in word)
            assert "on a throwaway redis-server" in said
            assert "home-feed" in armwise("experiment", "list", env=settings).stdout
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["armwise-demo"]
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        urllib3.request("GET", settings["ARMWISE_URL"], retries=False)
