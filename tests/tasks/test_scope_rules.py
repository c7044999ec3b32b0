from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rolemux.errors import RoleMuxError
from rolemux.tasks.scope import Scope, clean_scope, overlap, split_scope

EXISTING = {"src", "docs", "My Docs"}


def parsed(text):
    return clean_scope(split_scope(text), EXISTING.__contains__)


@pytest.mark.parametrize(
    ("typed", "entries"),
    [
        (" ./src/ , a.py,,a.py", ("src", "a.py")),
        ("a.py\r\nb.py\r\n", ("a.py", "b.py")),
        ("My Docs/new.md,docs/Release Notes.md", ("My Docs/new.md", "docs/Release Notes.md")),
        ("**/*.py,.github/workflows", ("**/*.py", ".github/workflows")),
    ],
)
def test_a_scope_is_read_as_people_type_it(typed, entries):
    assert parsed(typed) == entries


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "",
            ".",
            "./",
            "*",
            "**/*",
            "**/?*",
            "./~/x",
            "./!a.py",
            "/etc",
            "~/x",
            "C:\\x",
            "src/../..",
            ".git",
            "src/.GIT/config",
            "src\\a.py",
        ),
        *(
            "the parser",
            "the parser in src/a.py",
            "src/a.py src/b.py",
            "src/a.py and b.py",
            "src/{a,b}.py",
            "!a.py",
        ),
    ],
)
def test_what_is_no_scope_is_refused(typed):
    with pytest.raises(RoleMuxError, match="A scope lists"):
        parsed(typed)


@pytest.mark.parametrize(
    ("entry", "inside", "outside"),
    [
        ("src", "src/deep/a.py", "src2/a.py"),
        ("src/*", "src/.hidden", "src/deep/a.py"),
        ("*.py", "a.py", "src/a.py"),
        ("**/*.py", "a.py", "a.pyc"),
        ("src/**.py", "src/deep/a.py", "src/a.md"),
        ("src/**", "src/new\nline", "src/sub/.git/config"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("**", "anything", "../outside"),
    ],
)
def test_what_an_entry_covers(entry, inside, outside):
    assert Scope((entry,)).covers(inside) and not Scope((entry,)).covers(outside)


@pytest.mark.parametrize(
    ("one", "other"),
    [("src/a.py", "src/b.py"), ("src/*.py", "src/*.md"), ("src/a.py", "**/*.md"), ("src/*", "src/x/y")],
)
def test_disjoint_entries_may_run_at_the_same_time(one, other):
    assert overlap([one], [other]) is None


@pytest.mark.parametrize("folder", ["src/Shop.Api", "src/conf.d", "src/v1.2", "src/example.com"])
def test_a_dot_does_not_make_a_folder_a_file(folder):
    assert overlap([folder], ["src/**/*.cs"]) == (folder, "src/**/*.cs")


@pytest.mark.parametrize(
    ("entry", "path"),
    [("*a" * 30 + "*b", "a" * 200), ("**/a/" * 30 + "b", "a/" * 90), ("**/*/" * 30 + "b", "a/" * 90)],
)
def test_many_wildcards_do_not_multiply_the_time(entry, path):
    """With backtracking, these would never end."""
    assert Scope((entry,)).covers(f"{path}b") and not Scope((entry,)).covers(f"{path}c")


def test_entries_that_differ_only_in_case_overlap():
    assert overlap(["README.md"], ["readme.md"])


NAMES = st.sampled_from(["a", "b", "ab"])
ENTRIES = st.lists(NAMES | st.sampled_from(["*", "**", "a*", "*b", "?"]), min_size=1, max_size=3).map(
    "/".join
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(ENTRIES, ENTRIES, st.lists(NAMES, min_size=1, max_size=3).map("/".join))
def test_two_entries_that_cover_one_path_overlap(one, other, path):
    if Scope((one,)).covers(path) and Scope((other,)).covers(path):
        assert overlap([one], [other])


def matches(globs, names):
    if not globs:
        return not names
    if globs[0] == "**":
        return any(matches(globs[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], globs[0]) and matches(globs[1:], names[1:])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["**", "**", "*", "a", "*a*b", "?*b*", "*ab*a*"]), min_size=1, max_size=5),
    st.lists(st.sampled_from(["a", "ab", "aba", "abab"]), min_size=1, max_size=5),
)
def test_a_glob_covers_what_trying_every_split_would(globs, names):
    if set(globs) != {"a"}:
        assert Scope(("/".join(globs),)).covers("/".join(names)) == matches(globs, names)
