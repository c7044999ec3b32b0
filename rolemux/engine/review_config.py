"""The settings for reviewing commits, which must not choose their own reviewer."""

from rolemux.config import files
from rolemux.config.directions import settings_in
from rolemux.config.schema import Config
from rolemux.config.trust import untrusted_keys
from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import FILE, TreeReader, read_blob
from rolemux.text import decode_text

_DECIDE_A_REVIEW = (
    "profiles",
    "panel",
    "budgets",
    "review_max_rounds",
    "task_max_tokens",
    "provider_turn_timeout_seconds",
    "check_timeout_seconds",
    "evidence",
    "wait_on_limit_seconds",
    "max_parallel",
    "pxpipe",
    "sign",
)


def config_for_review(repo: Repository, base: str | None) -> Config:
    """Each choice that the commits since `base` made, and that the person did not write, is the base's."""
    tables = {file: files.read_table(file) for file in files.config_files(repo.root)}
    file = repo.root / files.PROJECT_FILE_NAME
    if file not in tables:
        return files.overlaid(tables, repo.root)
    on_disk = _review_choices(tables[file])
    at_head, at_base = (_review_choices(_table_at(repo, commit)) for commit in (repo.commit_id("HEAD"), base))
    foreign = untrusted_keys(file, on_disk)
    table = {key: dict(value) if isinstance(value, dict) else value for key, value in tables[file].items()}
    for key in on_disk.keys() | at_base.keys():
        if on_disk.get(key) == at_head.get(key) and (key in foreign or key not in on_disk):
            _set(table, key, at_base.get(key))
    return files.overlaid(tables | {file: table}, repo.root)


def _review_choices(table: files.Table) -> files.Table:
    """The settings that decide who reviews and for how long, by their dotted keys."""
    return settings_in({key: table[key] for key in _DECIDE_A_REVIEW if key in table})


def _table_at(repo: Repository, commit: str | None) -> files.Table:
    entry = TreeReader(repo).file(commit, files.PROJECT_FILE_NAME) if commit else None
    if entry is None or entry.mode != FILE:
        return {}
    fetch_missing(repo, [entry])
    name = f"{files.PROJECT_FILE_NAME} of commit {commit!s:.12}"
    return files.parse_table(decode_text(read_blob(repo, entry.id), name, "BAD_CONFIG"), name)


def _set(table: files.Table, dotted_key: str, value: object) -> None:
    *parents, name = dotted_key.split(".")
    for parent in parents:
        table = table.setdefault(parent, {})
    if value is None:
        table.pop(name, None)
    else:
        table[name] = value
