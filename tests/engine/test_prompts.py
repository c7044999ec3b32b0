import re

import msgspec
import pytest

from rolemux.prompts import texts
from rolemux.tasks import reply_forms
from rolemux.tasks.plan import MOST_UNITS


def shape(schema, definitions):
    """The names, required names and choices of a JSON Schema, however it is spelt."""
    if "$ref" in schema:
        return shape(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return shape(schema["anyOf"][0], definitions)
    if "properties" in schema:
        fields = {name: shape(each, definitions) for name, each in schema["properties"].items()}
        return fields, sorted(schema.get("required", []))
    return shape(schema["items"], definitions) if "items" in schema else sorted(schema.get("enum", []))


@pytest.mark.parametrize(
    ("role", "model"),
    [
        ("planner", reply_forms.PlannerReply),
        ("implementer", reply_forms.ImplementerReply),
        ("code_reviewer", reply_forms.ReviewerReply),
    ],
)
def test_the_schema_that_a_model_is_given_is_the_one_that_its_reply_is_held_to(role, model):
    derived = msgspec.json.schema(model)

    assert shape(texts.reply_schema(role), {}) == shape(derived, derived["$defs"])


def test_the_planner_is_told_the_limits_that_are_enforced():
    rows = re.findall(r"^\| (\w+) \| .* \| (\d+) \|$", texts.role_text("planner.md"), re.MULTILINE)

    assert {name: int(most) for name, most in rows} == MOST_UNITS
