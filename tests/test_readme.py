"""The README's figures are those of the stored results, or of today's play."""

from statistics import mean

import pytest
from shared_data import ROOT

from multiwoz_baselines import results
from multiwoz_env import TRACKS, evaluate

README = (ROOT / "README.md").read_text(encoding="utf-8")
STORED = ROOT / "baselines" / "multiwoz_baselines" / "data" / "results"


def cells(start):
    (line,) = (line for line in README.splitlines() if line.startswith(f"| {start}"))
    return [cell.split(" (")[0].strip() for cell in line.split("|")[2:-1]]


def headline(reports):
    success, strict, f1 = (
        mean(one[name] for one in reports) for name in ("success", "strict_success", "inform_f1")
    )
    return [f"{success:.1%}", f"{strict:.1%}", f"{f1:.2f}"]


@pytest.mark.parametrize("system", ["rule", "mappo", "say-everything"])
def test_the_shipped_systems(system):
    if system == "mappo":
        pytest.importorskip("torch")
    assert cells(f"`{system}` |") == headline([evaluate(system=system)["overall"]])


@pytest.mark.parametrize("method", ["dsmadpl", "madpl"])
def test_the_papers_methods(method):
    runs = results.read_runs()["runs"][method]
    assert cells(f"`{method}`, {len(runs)} seeds") == headline(
        [run["scores"]["agenda"]["overall"] for run in runs]
    )


def test_hceds():
    success = results.read_hceds()["rows"]["HCEDS: ConvLab-2"]["dstc8"]["success"]
    assert f"HCEDS succeeds in {success:.1%} of" in README


@pytest.mark.parametrize("track", TRACKS)
def test_the_tracks(track):
    stored = results.read_comparison(STORED / ("teams.json" if track == "trip" else "mappo.json"))["compared"]
    runs = {one["name"]: one["runs"] for one in stored if one["track"] == track and one["start"] != "cold"}
    assert cells(f"`{track}`") == [
        " / ".join(
            f"{mean(run['scores'][user]['strict_success'] for run in runs[name]):.1%}"
            for user in ("population", "heldout")
        )
        for name in ("rule", "mappo")
    ]
