"""The versions that `doctor` goes by are those that are tested and documented."""

import json
from pathlib import Path

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.providers.copilot import Copilot
from rolemux.providers.registry import create_provider
from rolemux.providers.versions import RELEASES

ROOT = Path(__file__).parents[2]


def test_the_newest_tested_versions_are_the_pinned_ones():
    pinned = json.loads((ROOT / "tests/vendor_clis/package.json").read_text())["dependencies"]

    assert pinned == {each.package: each.newest_tested for each in RELEASES.values()}


def test_the_providers_page_gives_both_versions():
    rows = (ROOT / "docs/providers.md").read_text().splitlines()

    for name, each in RELEASES.items():
        [row] = [row for row in rows if row.startswith(f"| `{name}` |")]
        assert each.least in row and each.newest_tested in row


@pytest.mark.parametrize(
    ("version", "is_too_old"),
    [("1.0.75", True), ("1.0.87", False), ("1.0.102-3", False), ("0.0.0-dev", False), ("", False)],
)
def test_versions_compare_as_numbers_and_an_unknown_one_passes(version, is_too_old):
    assert bool(Copilot.vendor.needed_update(version)) is is_too_old


def test_copilot_is_asked_as_a_turn_starts_it_and_not_its_newer_cached_copy():
    launcher = 'case "$*" in *--no-auto-update*) echo 1.0.75 ;; *) echo 1.0.102 ;; esac'

    auth = create_provider("copilot", ProviderSettings(command=("sh", "-c", launcher, "copilot"))).auth()

    assert (auth.state, auth.version) == ("too_old", "1.0.75")
