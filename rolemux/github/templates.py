"""Finds the pull-request template that GitHub would offer a person."""

import base64
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from rolemux.github.api import Api, GitHubError
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EXECUTABLE, FILE, FOLDER, Entry, children, read_blob
from rolemux.text import decode_leniently

_FOLDERS = (".github", "", "docs")
_NAME = re.compile(r"pull_request_template(\.(md|markdown|txt))?", re.IGNORECASE)

# Gives the names in a folder, each with whether it is a folder too.
Listing = Callable[[str], dict[str, bool]]


class _Visibility(Struct):
    private: bool = True


class _Item(Struct):
    name: str
    type: str
    content: str = ""


def template_in(repo: Repository, commit: str) -> str | None:
    """A commit's template. It is empty where there are several to choose from, and None with none."""

    def entries(folder: str) -> dict[str, Entry]:
        tree = repo.tree_id(commit)
        for name in filter(None, folder.split("/")):
            tree = children(repo, tree)[name].id
        return children(repo, tree)

    def listing(folder: str) -> dict[str, bool]:
        kinds = (FILE, EXECUTABLE, FOLDER)
        return {name: each.mode == FOLDER for name, each in entries(folder).items() if each.mode in kinds}

    def read(path: str) -> bytes:
        folder, name = posixpath.split(path)
        return read_blob(repo, entries(folder)[name].id)

    return _template(listing, read)


def owners_template(api: Api, repository: str) -> str | None:
    """The default for all of an owner's repositories, which is in their public one named `.github`."""
    defaults = f"{repository.partition('/')[0]}/.github"

    def contents(path: str, shape: Any) -> Any:
        address = f"/repos/{defaults}/contents/{quote(path)}"
        return api.send(
            lambda: msgspec.convert(api.github.requester.requestJsonAndCheck("GET", address)[1], shape)
        )

    def listing(folder: str) -> dict[str, bool]:
        items = contents(folder, list[_Item])
        return {item.name: item.type == "dir" for item in items if item.type in ("file", "dir")}

    try:
        if api.read(api.github.get_repo(defaults), _Visibility).private:
            return None
        return _template(listing, lambda path: base64.b64decode(contents(path, _Item).content))
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        return None


def _template(listing: Listing, read: Callable[[str], bytes]) -> str | None:
    top = listing("")
    folders = [folder for folder in _FOLDERS if not folder or top.get(folder)]
    named = {
        posixpath.join(folder, name): is_folder
        for folder in folders
        for name, is_folder in sorted((listing(folder) if folder else top).items())
        if _NAME.fullmatch(name)
    }
    for path, is_folder in named.items():
        if not is_folder:
            return decode_leniently(read(path))
    choices = [path for folder in named for path in _markdown_in(folder, listing)]
    if len(choices) == 1:
        return decode_leniently(read(choices[0]))
    return "" if choices else None


def _markdown_in(folder: str, listing: Listing) -> Iterable[str]:
    for name, is_folder in listing(folder).items():
        if not is_folder and name.lower().endswith(".md"):
            yield f"{folder}/{name}"
