"""Builds and checks JSON by GitHub's published OpenAPI description and GraphQL schema."""

import functools
import json
from pathlib import Path

from graphql import build_schema, graphql_sync
from openapi_schema_validator import OAS30Validator

_FOLDER = Path(__file__).parent.parent / "github"
_DESCRIPTION = json.loads((_FOLDER / "openapi.json").read_bytes())
_GRAPHQL = build_schema((_FOLDER / "schema.graphql").read_text())
OPERATIONS = _DESCRIPTION["operations"]
_SCHEMAS = _DESCRIPTION["components"]["schemas"]
# GitHub sends null for an outdated comment, although its description does not allow that.
_SCHEMAS["pull-request-review-comment"]["properties"]["line"]["nullable"] = True
# These are null until the run ends. The description says `nullable`, but leaves null out of the values.
for _name in ("check-run", "job"):
    _SCHEMAS[_name]["properties"]["conclusion"]["enum"].append(None)
_BLANKS = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


def graphql_reply(sent, root):
    """Runs a query on `root`. The schema refuses both a wrong query and a wrong answer."""
    result = graphql_sync(_GRAPHQL, sent["query"], root, variable_values=sent["variables"])
    assert not result.errors, result.errors
    return result.formatted


def named(name):
    return {"$ref": f"#/components/schemas/{name}"}


def filled(schema, given=None):
    """`given`, with a placeholder for each required field that it lacks. An unknown field is an error."""
    schema = _SCHEMAS[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "discriminator" in schema:
        kind = given[schema["discriminator"]["propertyName"]]
        return filled({"$ref": schema["discriminator"]["mapping"][kind]}, given)
    if isinstance(given, list):
        return [filled(schema["items"], item) for item in given]
    if "properties" not in schema:
        return given if given is not None else schema.get("enum", [_BLANKS.get(schema.get("type"), {})])[0]
    fields, given = schema["properties"], given or {}
    absent = {name: _blank(fields[name]) for name in schema.get("required", ()) if name not in given}
    return absent | {name: value and filled(fields[name], value) for name, value in given.items()}


def _blank(schema):
    return None if schema.get("nullable") or "/nullable-" in schema.get("$ref", "") else filled(schema)


def check(schema, value):
    if schema.get("type") == "array":
        assert isinstance(value, list)
        for item in value:
            check(schema["items"], item)
    else:
        _check_once(json.dumps(schema), json.dumps(value))


@functools.cache
def _check_once(schema, value):
    OAS30Validator(json.loads(schema) | {"components": _DESCRIPTION["components"]}).validate(
        json.loads(value)
    )
