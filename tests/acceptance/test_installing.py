"""Armwise as users get it: installed outside the checkout, with no Redis at hand."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import clean_environment
from tests.support.needs import ROOT, missing
from tests.support.slow import slow

UV = str(Path(sys.executable).parent / "uv")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_a_wheel(python, folder):
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    run(
        UV,
        "pip",
        "install",
        "--python",
        python,
        *folder.glob("*.whl"),
        "-c",
        ROOT / "requirements.lock",
    )


def from_git(python, folder):
    if not (ROOT / ".git").exists():
        missing("this copy of the project is no git checkout")
    # uv fetches the dependencies, only because it has them cached.
    run(
        UV,
        "pip",
        "install",
        "--python",
        python,
        "-r",
        ROOT / "pyproject.toml",
        "-c",
        ROOT / "requirements.lock",
    )
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        f"git+{ROOT.as_uri()}",
        cwd=folder,
    )


@pytest.mark.parametrize("install", [from_a_wheel, slow(from_git)])
def test_an_installed_armwise_runs_the_demo_on_the_embedded_log(tmp_path, install):
    programs = tmp_path / "venv" / "bin"
    run(UV, "venv", "--python", sys.executable, programs.parent)
    install(programs / "python", tmp_path)
    env = clean_environment(PATH=str(programs), PYTHONPATH="", COLUMNS="200")
    said = run(programs / "armwise", "demo", "--users", "300", cwd=tmp_path, env=env)
    assert "on the embedded log" in said
    assert "conversion lift" in said
    assert "<svg" in (tmp_path / "armwise-demo" / "home-feed.html").read_text()
