"""The manual against the code: its commands and options, its links, and the names that it quotes."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import click
import pytest

from rolemux.cli import root
from rolemux.commands.implement import implement_task

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
REFERENCE = (ROOT / "docs/cli.md").read_text()
# The reference describes these once, and not with each command.
SHARED = {"--json", "--human-confirmed"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_under(group: click.Group, *words: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_under(command, *words, name)
        else:
            yield " ".join((*words, name)), command


# `implement` is both a group and a command.
OPTIONS = {
    name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[:2] == "--"}
    for name, command in [*commands_under(root), ("implement", implement_task)]
}


def parsed(line: str) -> tuple[str, set[str]]:
    """The command that a line starts with, or else the whole line, and its long options."""
    named = [name for name in OPTIONS if f"{line} ".startswith(f"{name} ")]
    return max(named, key=len, default=line), set(re.findall(r"(?<!\S)--[a-z-]+", line))


def without_code_blocks(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@cache
def source_files() -> dict[Path, str]:
    files = [ROOT / "action.yml", ROOT / "pyproject.toml"]
    for folder in ("rolemux", "scripts", "benchmarks", "docs/examples", ".github"):
        files += [each for each in (ROOT / folder).rglob("*") if each.suffix in ("", ".py", ".md", ".yml")]
    return {
        file: file.read_text(errors="replace")
        for file in files
        if file.is_file() and not {"node_modules", ".venv"} & set(file.relative_to(ROOT).parts)
    }


def test_the_reference_has_exactly_the_commands_and_their_options():
    tables = REFERENCE.partition("## JSON")[0]
    documented: dict[str, set[str]] = {}
    for first_cell in re.findall(r"(?m)^\| (`.*?) \|", tables):
        for name, flags in map(parsed, re.findall(r"`(.*?)`", first_cell)):
            documented.setdefault(name, set()).update(flags)

    assert documented == {name: flags - SHARED for name, flags in OPTIONS.items()}
    assert all(f"- `{flag}`" in tables for flag in SHARED)


def test_the_reference_names_the_commands_that_print_no_json():
    exceptions = re.search(r"Every command takes it, except (.*?)\.", REFERENCE, re.DOTALL)[1]

    assert set(re.findall(r"`(.*?)`", exceptions)) == {n for n in OPTIONS if "--json" not in OPTIONS[n]}


@each_page
def test_every_example_uses_commands_and_options_that_exist(page):
    text = page.read_text().replace("\\\n", " ")
    examples = re.findall(r"(?m)(?:^|^\$ |`|&& |\| |\$\()rolemux ([a-z][^`#&|)\n]*)", text)
    found = [parsed(re.sub(r'".*?"', "", example).strip()) for example in examples]

    assert [(name, flags) for name, flags in found if name not in OPTIONS or flags - OPTIONS[name]] == []


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", without_code_blocks(page))

    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    named = {
        (str(file.relative_to(ROOT)), link)
        for file, text in source_files().items()
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.(?:md|yml|yaml|svg)(?:#[\w-]+)?", text)
    }

    assert named and {(file, link) for file, link in named if not resolves(link, ROOT / "README.md")} == set()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))

    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_codes_and_fields_of_the_reference_occur_in_the_source():
    words = {word for text in source_files().values() for word in re.findall(r"\w+", text)}

    assert set(re.findall(r"`(\w+)`", REFERENCE.partition("## JSON")[2])) - words == set()


def test_the_promise_of_skip_ci_names_what_still_runs():
    [promise] = [line for line in (ROOT / "docs/github.md").read_text().splitlines() if "[skip ci]" in line]

    assert "pull_request_target" in promise and "deploy previews" in promise
