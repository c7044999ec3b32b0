"""Files as other editors save them, and front matter as people write it."""

import pytest

from rolemux.config.disk import read_text
from rolemux.config.edit import merge_into
from rolemux.config.files import global_file, load_config
from rolemux.config.yaml_text import split_front_matter
from rolemux.errors import RoleMuxError
from rolemux.prompts.rule_files import RuleFile, parse_rule_file
from rolemux.sandbox.offers import hosts_in_lock_files

SAVED_AS = pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        ("", "utf-8", "\r"),
        ("\ufeff", "utf-8", "\r\n"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\n"),
    ],
)


@SAVED_AS
def test_a_configuration_can_be_read_and_edited(tmp_path, mark, encoding, line_end):
    file = global_file()
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(f'{mark}# Café{line_end}checks = ["make é"]{line_end}'.encode(encoding))
    assert load_config(tmp_path).values.checks == ("make é",)

    merge_into(file, {"review_max_rounds": 7}, tmp_path, lambda config: None)

    assert read_text(file) == '# Café\nchecks = ["make é"]\nreview_max_rounds = 7\n'


def test_another_encoding_is_refused_with_the_files_name(tmp_path):
    (tmp_path / "task.md").write_bytes("Café".encode("cp1252"))

    with pytest.raises(RoleMuxError, match=r"task\.md is not UTF-8"):
        read_text(tmp_path / "task.md")


@SAVED_AS
def test_a_rule_file_reads_the_same(mark, encoding, line_end):
    text = mark + "---\npaths: src/**\n---\nSay café.\nBe kind.\n".replace("\n", line_end)

    assert parse_rule_file(text.encode(encoding)) == RuleFile("Say café.\nBe kind.", ("src/**",))


def test_a_rule_in_another_encoding_is_known_to_be_garbled_and_one_that_was_cut_is_not():
    assert parse_rule_file("Café au lait".encode("cp1252")).is_garbled
    assert not parse_rule_file("Café".encode()[:-1]).is_garbled


@pytest.mark.parametrize(
    ("written", "patterns"),
    [
        ('paths: "user guide/**"', ("user guide/**",)),
        ("paths: [**/*.ts, '*.py']", ("**/*.ts", "**/*.py")),
        ("paths: src/*.{ts, {c,h}pp}, a/b", ("src/*.ts", "src/*.cpp", "src/*.hpp", "a/b")),
        ('paths:\n\t- **/*.ts # new\n\t- "app/[id]/**"', ("**/*.ts", "app/[id]/**")),
        ("paths: >\n  a/**,\n  b/**", ("a/**", "b/**")),
        ('"paths":\n  # - old/**\n  - new/**', ("new/**",)),
        ("description: Use when: always\npaths: a/**", ("a/**",)),
        ("paths:", ()),
    ],
)
def test_a_rules_patterns(written, patterns):
    assert parse_rule_file(f"---\n{written}\n---\nBe kind.".encode()) == RuleFile("Be kind.", patterns)


@pytest.mark.parametrize(
    ("written", "meant"),
    [("'It''s: good'", "It's: good"), (">-\n  Two\n  lines", "Two lines"), ("Use when: x", "Use when: x")],
)
def test_a_description(written, meant):
    front_matter, _ = split_front_matter(f"---\ndescription: {written}\nname: a\n---\n")

    assert front_matter.values("description") == [meant]


def test_a_lock_file_in_utf_16_still_names_its_hosts(tmp_path):
    (tmp_path / "requirements.lock").write_text("a @ https://files.example.com/a.whl\r\n", "utf-16")

    assert hosts_in_lock_files(tmp_path) == ["files.example.com"]
