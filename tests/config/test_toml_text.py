"""An edit changes what was asked, and leaves every other line where it was."""

import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st

from rolemux.config.toml_text import patched, rewritten

COMMENTED = """\
# My models

# Thinks hardest
[profiles.planner]
  provider = "codex"  # for now
  model = 'big'

# Kept apart
[profiles.plan_reviewer]
model = "small"

# A second opinion
[[panel]]
model = "opus"

# Streaming is distracting
[chat]
stream = false
"""
LAYOUTS = [
    "",
    "# only a comment",
    COMMENTED,
    'profiles.planner.provider = "a"\nprofiles . "planner".model = "b"\nrounds = 2',
    '[profiles]\nplanner = {provider = "a", model = "b"} # inline\nreviewer.model = "c"\n',
    'profiles = {planner = {provider = "a"}}\npanel = [{model = "b"}]\nchat = {}\n',
    '[profiles.planner]\nmodel = "a"\n[chat]\nstream = true\n[profiles.reviewer]\nmodel = "b"\n[profiles]\n',
    'checks = [\n  # why\n  """\n[profiles.planner]\n# x = 1\n""",\n]\n["a=b"]\n"c=d" = 1\n',
]


def edited(text, changes):
    return rewritten(text, patched(tomllib.loads(text), changes))


def test_new_keys_and_tables_go_beside_their_kind_and_comments_stay_with_their_tables():
    changes = {"profiles": {"planner": {"provider": "claude", "effort": "low"}, "reviewer": {"model": "m"}}}

    assert edited(COMMENTED, changes | {"rounds": 3}) == (
        COMMENTED.replace("# Thinks", "rounds = 3\n\n# Thinks")
        .replace('"codex"', '"claude"')
        .replace("'big'\n", "'big'\n  effort = \"low\"\n")
        .replace('"small"\n', '"small"\n\n[profiles.reviewer]\nmodel = "m"\n')
    )


def test_removing_or_replacing_a_table_keeps_the_comment_of_the_next():
    text = edited(COMMENTED, {"profiles": {"plan_reviewer": None}, "panel": [{"model": "new"}]})

    assert "plan_reviewer" not in text
    assert '# A second opinion\n[[panel]]\nmodel = "new"\n\n# Streaming is distracting\n[chat]' in text


words = st.none() | st.text(max_size=4)
profiles = st.none() | st.dictionaries(st.sampled_from(["provider", "model", "effort"]), words)
changes = st.fixed_dictionaries(
    {},
    optional={
        "rounds": st.integers(0, 3),
        "checks": st.lists(st.text(max_size=4), max_size=2),
        "panel": st.lists(st.fixed_dictionaries({"model": st.text(max_size=4)}), max_size=2),
        "profiles": st.dictionaries(st.sampled_from(["planner", "reviewer", "a.b"]), profiles),
        "chat": st.fixed_dictionaries({"stream": st.booleans()}),
    },
)


def without_empty_tables(table):
    inner = {
        key: without_empty_tables(each) if isinstance(each, dict) else each for key, each in table.items()
    }
    return {key: each for key, each in inner.items() if each != {}}


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(LAYOUTS), changes)
def test_any_edit_of_any_layout_reads_back_as_asked(before, changes):
    text = edited(before, changes)

    wanted = patched(tomllib.loads(before), changes)
    assert without_empty_tables(tomllib.loads(text)) == without_empty_tables(wanted)
    assert all(line in text for line in COMMENTED.splitlines() if line.startswith("#") and line in before)
