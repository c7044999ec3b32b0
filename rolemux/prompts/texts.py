"""The words that roles are given. Each lies in a text file beside this module."""

import json
import re
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from rolemux.tasks.roles import REVIEWERS, Judge, Role

_FOLDER = Path(__file__).parent


def role_text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8").strip()


@cache
def _fragments() -> dict[str, Template]:
    _, *parts = re.split(r"^=== (\S+)$", role_text("turns.txt"), flags=re.MULTILINE)
    names, bodies = parts[::2], parts[1::2]
    return {name: Template(body.strip()) for name, body in zip(names, bodies, strict=True)}


def fragment(name: str, /, **values: object) -> str:
    """The section `name` of turns.txt, with `values` filled in."""
    return _fragments()[name].substitute(values)


def reply_schema(role: Role | Judge) -> dict[str, Any]:
    """The JSON schema of a role's reply. A test holds each file to `tasks/reply_forms.py`."""
    name = "reviewer" if role in REVIEWERS else role
    schema: dict[str, Any] = json.loads(role_text(f"{name}.schema.json"))
    return schema
