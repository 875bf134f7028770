"""The manual's code runs, its links lead somewhere, and the wheel holds the whole project."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from shared_data import ROOT

import multiwoz_env

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/env.md", "docs/scores.md", "docs/users.md", "docs/text.md"]
)
def test_python_blocks_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})


def test_the_guide_to_simulators_runs_as_written(tmp_path):
    page = (ROOT / "docs" / "simulators.md").read_text()
    wrapper, training = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "my_user.py").write_text(wrapper)
    commands = [line.split() for line in re.findall(r"^multiwoz-env .*", page, re.MULTILINE)]
    for program, *arguments in [*commands, ("python", "-c", training)]:
        subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path, check=True)
    assert len(commands) == 4 and (tmp_path / "board" / "leaderboard.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_env_page_gives_the_true_indices_and_tracks():
    text = (ROOT / "docs" / "env.md").read_text()
    for blocks in (*multiwoz_env.OBSERVATION_LAYOUT.values(), multiwoz_env.CONTEXT_LAYOUT["system"]):
        for name, block in blocks.items():
            indices = "-".join(map(str, sorted({block.start, block.stop - 1})))
            assert f"| {indices} | `{name}` |" in text
    for name, preset in multiwoz_env.TRACKS.items():
        values = [
            preset.get(*option) for option in (("mishear", 0), ("max_heard_acts", "all"), ("max_turns", 40))
        ]
        assert '| `"{}"` | {} | {} | {} |'.format(name, *values) in text


def test_the_wheel_holds_every_module_and_data_file(tmp_path):
    source, skipped = (
        tmp_path / "source",
        shutil.ignore_patterns(".*", "__pycache__", "build", "runs", "*.egg-info"),
    )
    shutil.copytree(ROOT, source, ignore=skipped)
    expected = {
        path.relative_to(package.parent).as_posix()
        for package in (source / "multiwoz_env", source / "baselines" / "multiwoz_baselines")
        for path in package.rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next((source / "dist").iterdir())) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
