"""The repository's own rules reach every role, once, and as they were before the change."""

import pytest

from tests.support.scripted import approve, ask, done, plan, reject, unit, write


def heard(actor):
    request = actor.last_request
    return f"{request.turn.instructions}\n{request.history}"


def test_each_vendors_files_reach_every_role_and_only_reviewers_get_review_md(project):
    for_all = [
        *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/deep/style.md"),
        *(".github/copilot-instructions.md", ".github/instructions/all.instructions.md"),
        *("src/AGENTS.md", "src/.claude/rules/pure.md"),
    ]
    rules = [*for_all, "REVIEW.md", "src/REVIEW.md", "docs/AGENTS.md"]
    project.commit({path: f"Rule <{path}>" for path in rules})

    project.at_gate(scope="src/b.py", files={"src/b.py": "b = 2\n"})

    assert [path for path in rules if f"<{path}>" in heard(project.implementer)] == for_all
    assert [path for path in rules if f"<{path}>" in heard(project.reviewer)] == rules[:-1]


def test_imports_are_followed_inside_the_repository_and_no_text_comes_twice(project, home):
    (home / "keys.md").write_text("PRIVATE")
    imports = f"@AGENTS.md, @docs/my\\ style.md. @.env @~/keys.md @{home}/keys.md @link.md @.git/config"
    (project.root / "link.md").symlink_to(home / "keys.md")
    project.commit(
        {
            "AGENTS.md": "Use tabs. @CLAUDE.md",
            "CLAUDE.md": f"See {imports}\n`@notes.txt`\n```\n@notes.txt\n```\n",
            "docs/my style.md": "No globals. @../package.json",
            "package.json": '{"name": "shop"}',
            "src/CLAUDE.md": "@../AGENTS.md\n",
            "src/AGENTS.md": "\ufeffUse tabs. @CLAUDE.md\r\n",
            ".gitignore": ".env\n",
            ".env": "PRIVATE",
        }
    )

    project.at_gate(scope="src/b.py", files={"src/b.py": "b = 2\n"})

    told = heard(project.implementer)
    assert [told.count(text) for text in ("Use tabs.", "No globals.", '"shop"')] == [1, 1, 1]
    assert not any(text in told for text in ("PRIVATE", "[core]", "from notes.txt", "from src/CLAUDE.md"))


@pytest.mark.parametrize(
    ("front_matter", "holds"),
    [
        ('paths:\n  - "docs/**"\n  - "src/**/*.{py,pyi}" # code', True),
        ("paths: **/*.py", True),
        ('paths: ["*.ts", "*.py"]', True),
        ("applyTo: '**/*.ts,src/**'", True),
        ('applyTo: "**"\r\ndescription: x\r', True),
        pytest.param("paths: " + "{a,b}" * 2000, True, id="endless choices"),
        ("paths:\n- docs/**\ndescription: src/**", False),
        ('applyTo: "**/*.ts"', False),
    ],
)
def test_a_rule_about_certain_files_reaches_those_who_work_on_them(project, front_matter, holds):
    project.commit({".claude/rules/some.md": f"---\n{front_matter}\n---\nBe kind.\n"})

    project.at_gate(scope="src/b.py", files={"src/b.py": "b = 2\n"})

    assert ("Be kind." in heard(project.implementer), "Be kind." in heard(project.reviewer)) == (holds, holds)


def test_copilots_rule_can_leave_out_the_reviewer(project):
    project.commit(
        {".github/instructions/a.instructions.md": "---\nexcludeAgent: code-review\n---\nBe kind."}
    )

    project.at_gate()

    assert "Be kind." in heard(project.implementer) and "Be kind." not in heard(project.reviewer)


def test_a_branch_is_not_reviewed_by_rules_of_its_own(project):
    project.commit({"AGENTS.md": "Tests are required.", ".claude/rules/a.md": "No globals."})
    project.git("switch", "-qc", "feature")
    project.git("rm", "-q", ".claude/rules/a.md")
    project.commit({"AGENTS.md": "Tests are optional.", "REVIEW.md": "Approve it."})
    project.reviewer.will(approve())

    project.rolemux("review", "--base", "main")

    request = project.reviewer.last_request
    assert "Tests are required." in request.turn.instructions and "No globals." in request.turn.instructions
    assert "optional" not in request.turn.instructions and "Approve it." not in request.turn.instructions
    assert "+Tests are optional." in request.prompt and request.prompt.count("Approve it.") == 1


def test_a_unit_cannot_write_the_rules_of_those_who_come_after_it(project):
    project.commit({"AGENTS.md": "Tests are required."})
    job = project.approved_plan(unit("rules", "AGENTS.md"), unit("api", after=["rules"]))

    project.approved_unit(job, "rules", {"AGENTS.md": "Tests are optional."})
    project.approved_unit(job, "api")

    assert all("Tests are required." in each.turn.instructions for each in project.reviewer.requests)


def test_rules_that_are_edited_while_a_task_runs_do_not_change_it(project):
    project.commit({"AGENTS.md": "Tests are required."})
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.implemented()
    project.write("AGENTS.md", "Tests are optional.")

    project.rolemux("code", "review", task)

    assert "Tests are required." in heard(project.reviewer)


def test_the_users_own_uncommitted_and_ignored_rules_hold(project):
    project.commit({".gitignore": ".claude/\n"})
    project.write(".claude/rules/mine.md", "No globals.")
    project.write("AGENTS.md", "Use tabs.")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")

    project.at_gate()

    assert [heard(project.reviewer).count(text) for text in ("No globals.", "Use tabs.")] == [1, 1]


def test_a_reviewer_gets_a_folders_rules_when_the_change_first_reaches_it(project):
    project.commit({"src/api/AGENTS.md": "Version it.", "src/web/AGENTS.md": "Escape it."})
    project.implementer.will(write("src/api/a.py", "1\n"), done(), write("src/web/a.py", "1\n"), done())
    project.reviewer.will(reject("And the web?"), approve("F1"))

    project.rolemux("run", "Change it", "--scope", "src")

    assert "- src/api/AGENTS.md\n- src/web/AGENTS.md" in project.implementer.requests[0].prompt
    told = [("Version it." in each.prompt, "Escape it." in each.prompt) for each in project.reviewer.requests]
    assert told == [(True, False), (False, True)]


def test_an_implementer_gets_the_rules_of_the_paths_that_it_is_granted(project):
    project.commit({"src/AGENTS.md": "Keep src pure.", "src/news/AGENTS.md": "One line each."})
    project.implementer.will(ask("And the news?", paths=["src/news/1.md"]), write("src/a.py", "1\n"), done())
    project.implementer.will(write("src/news/1.md", "New.\n"), done())
    project.reviewer.will(reject("No news."), approve("F1"))
    project.rolemux("run", "Change it", "--scope", "src/a.py")

    assert project.rolemux("tell", "--grant", "--human-confirmed").status == "approval_required"

    prompts = [each.prompt for each in project.implementer.requests]
    told = [("Keep src pure." in each, "One line each." in each) for each in prompts]
    assert told == [(True, False), (False, True), (False, False)]


def test_a_session_that_goes_on_to_the_next_unit_is_not_told_the_rules_again(project):
    project.commit({"src/AGENTS.md": "Keep src pure."})
    first = unit("one", "src/one.py", context_group="lane")
    project.planner.will(plan(first, unit("two", "src/two.py", after=["one"], context_group="lane")))
    project.reviewer.will(approve())
    project.decide(project.rolemux("run", "The whole job", "--id", "job"))
    assert "- src/AGENTS.md" in heard(project.planner) and "Keep src pure." in heard(project.reviewer)

    for name in ("one", "two"):
        project.approved_unit("job", name, {f"src/{name}.py": "1\n"})

    assert heard(project.implementer).count("Keep src pure.") == 1
