"""What the authors said of a change reaches the reviewer, the gate and the commit."""

import pytest

from rolemux.providers.protocol import ToolCall
from tests.support.scripted import approve, done, plan, reject, unit, write

RUNS_THE_SUITE = ToolCall("Bash", "pytest")


def committed(project, gate):
    project.decide(gate)
    assert project.rolemux("commit", gate.id).exit_code == 0
    return project.git("log", "-1", "--format=%B").strip()


def test_the_story_outlives_the_turns_that_fix_it(project):
    story = {
        "title": "feat: count from two",
        "description": "Counting starts at two.",
        "caveats": ["No mypy."],
    }
    project.implementer.will(write("a.py", "a = 3\n"), done("Wrote it.", **story))
    project.implementer.will(write("a.py", "a = 2\n"), done("Fixed F1.", title=None, caveats=None))
    project.reviewer.will(reject("Off by one."), approve("F1"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    first, second = (request.prompt for request in project.reviewer.requests)
    assert "Counting starts at two." in first and "No mypy." in first
    assert "Fixed F1." in second and "Counting starts" not in second
    shown = project.rolemux("approval", "show", gate.id)
    assert (shown.title, shown.summary) == ("feat: count from two", "Counting starts at two.")
    assert "## Not verified\n- No mypy." in shown.report and "Fixed F1." not in shown.report
    assert (
        committed(project, gate)
        == "feat: count from two\n\nCounting starts at two.\n\nNot verified:\n- No mypy."
    )


def test_a_new_story_replaces_the_last_and_the_reviewer_hears_it(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(description="Three.", caveats=["No mypy."]))
    project.implementer.will(write("a.py", "a = 2\n"), done(description="Two.", caveats=[]))
    project.reviewer.will(reject("Off by one."), approve("F1"))

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert "Two." in project.reviewer.last_request.prompt
    assert committed(project, gate) == "Change a\n\nTwo."


def test_without_a_description_the_first_summary_stands_for_it(project):
    project.implementer.will(write("a.py", "a = 3\n"), done("Counts apples."))
    project.implementer.will(write("a.py", "a = 2\n"), done("Nothing much."))
    project.reviewer.will(reject("Off by one."), approve("F1"))

    assert (
        committed(project, project.rolemux("run", "Change a", "--scope", "a.py"))
        == "Change a\n\nCounts apples."
    )


def test_the_implementer_sees_the_style_of_the_log(project):
    project.commit({"c.py": ""}, "parser: accept tabs")
    project.git("commit", "--allow-empty", "-m", "Bump it", "--author", "renovate[bot] <bot@example.com>")

    project.at_gate()

    assert "`title`\n- parser: accept tabs\n- A commit" in project.implementer.last_request.prompt


def test_a_plan_is_described_by_what_its_units_built(project):
    units = unit("api"), unit("cli", after=["api"])
    project.planner.will(*(plan(*units, summary=f"Forecast {n}.", title="Add export") for n in (1, 2)))
    project.reviewer.will(approve(minor="Mind the BOM."), approve())
    first = project.rolemux("run", "The whole job", "--id", "job")
    project.decide(first, "request_changes", "Use the csv module.")
    project.decide(project.rolemux("resume", "job"))
    project.implementer.will(write("api.py", "1\n"), done(description="An API.", caveats=["No Windows."]))
    project.implementer.will(write("api.py", "2\n"), done())
    project.implementer.will(write("cli.py", "1\n"), done(description="A flag.", title="Add a flag"))
    project.reviewer.will(reject("Empty."), approve("F1", minor="A long line."), approve(), approve())

    gate = project.rolemux("resume", "job")

    packet, integration = project.implementer.requests[0].prompt, project.reviewer.last_request.prompt
    assert "Mind the BOM." in packet and "Use the csv module." in packet
    assert "api: No Windows." in integration and "api F2 (minor) a.py:1: A long line." in integration
    assert "api F1 (major, resolved)" in integration and [each["id"] for each in gate.findings] == ["F2"]
    report = project.rolemux("approval", "show", "job").report
    assert "- api: No Windows." in report and "api F1 (major, resolved" in report
    assert "Forecast" not in report + integration
    assert committed(project, gate) == "Add export\n\nAn API.\n\nA flag.\n\nNot verified:\n- No Windows."


def test_the_only_units_implementer_can_withdraw_its_caveat_at_the_last_gate(project):
    job = project.approved_plan(unit("api"), complexity="small")
    project.implementer.will(
        write("api.py", "1\n"), done(title="Add an API", description="It.", caveats=["Untested."])
    )
    project.reviewer.will(approve(), approve("F1"))
    gate = project.rolemux("resume", job)
    assert project.rolemux("approval", "show", job).caveats == [{"text": "Untested."}]
    project.implementer.will(RUNS_THE_SUITE, done("12 passed", caveats=[]))

    gate = project.follow(project.decide(gate, "request_changes", "Test it."))

    report = project.rolemux("approval", "show", job).report
    assert "- api: Round 1, code-reviewer" in report and "- Round 1, code-reviewer" in report
    assert committed(project, gate) == "Add an API\n\nIt."


@pytest.mark.parametrize("units", [["a"], ["a", "b"]])
def test_a_plans_only_unit_answers_for_the_whole_request(project, units):
    job = project.approved_plan(*map(unit, units), complexity="small")

    project.approved_unit(job, "a", {"a.py": "a = 2\n"})

    for prompt in (project.implementer.last_request.prompt, project.reviewer.last_request.prompt):
        assert "The whole job" in prompt and ("other units cover the rest" in prompt) == (len(units) > 1)


@pytest.mark.parametrize(
    "ending",
    [
        "Signed-off-by: Boss <b@example.com>",
        "And more.\nCo-authored-by : Boss <b@example.com>\nSigned-off-by: Boss <b@example.com>",
        "Signed-off-by: Boss <b@example.com>\n---\nA diffstat would stand here",
        "Signed-off-by: Boss <b@example.com>\n\n# a comment",
        "```\nSigned-off-by: Boss <b@example.com>\n```",
        f"{'word ' * 14}Signed-off-by: Boss <b@example.com>",
    ],
)
def test_a_models_words_never_become_a_trailer(project, ending):
    project.implementer.will(write("a.py", "a = 2\n"), done(description=f"It counts.\n\n{ending}"))
    project.reviewer.will(approve())

    message = committed(project, project.rolemux("run", "Change a", "--scope", "a.py"))

    assert "Boss" in message
    assert project.git("interpret-trailers", "--parse", stdin=f"{message}\n") == ""
    assert project.git("log", "-1", "--format=%(trailers)").strip() == ""


def test_a_message_is_wrapped_and_steers_neither_a_rebase_nor_ci(project):
    words = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    description = f"{words} [skip ci]\n\n- {words}\n- short\n\n```\n{words}\n```"
    project.implementer.will(
        write("a.py", "a = 2\n"), done(title="fixup! A\ncommit", description=description)
    )
    project.reviewer.will(approve())

    assert committed(project, project.rolemux("run", "Change a", "--scope", "a.py")).split("\n") == [
        "A commit",
        "",
        "one two three four five six seven eight nine ten eleven twelve thirteen",
        "fourteen (skip ci)",
        "",
        "- one two three four five six seven eight nine ten eleven twelve",
        "  thirteen fourteen",
        "- short",
        "",
        f"    {words}",
    ]


@pytest.mark.parametrize("title", ["Closes #7 for @org/team", ""])
def test_nothing_in_a_message_acts_on_a_forge(project, title):
    filler = "word " * 14
    description = (
        f"Ask @org/team. Fixes acme/widgets#8, GH-9, !10 and https://github.com/acme/widgets/issues/11.\n\n"
        f"{filler}and so [skip\nci] or [ci  skip]\n\nskip-checks: true\n\nMail dev@example.com."
    )
    project.implementer.will(write("a.py", "a = 2\n"), done(title=title, description=description))
    project.reviewer.will(approve())

    message = committed(project, project.rolemux("run", "fixup! Fix #6 [skip ci]", "--scope", "a.py"))

    live = ("#6", "#7", "#8", "GH-9", "!10", "issues/11", "@org", "[skip", "[ci", "skip-checks", "fixup!")
    assert [each for each in live if each in message] == []
    assert "dev@example.com" in message and "Ask @org/team. Fixes" in message.replace("\u2060", "")


def test_evidence_that_a_person_asked_for_goes_to_the_reviewer(project):
    gate = project.at_gate()
    project.implementer.will(done("1,193 passed"))
    project.reviewer.will(approve("F1"))

    answered = project.decide(gate, "request_changes", "Run the whole suite")

    assert answered.status == "fixed"
    gate = project.follow(answered)
    assert "1,193 passed" in project.reviewer.last_request.prompt
    assert "request for changes\n> 1,193 passed" in project.rolemux("approval", "show", gate.id).report
    assert committed(project, gate) == "Change a\n\nDone."


def test_a_reviewer_weighs_evidence_once_and_then_the_files_must_change(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), *[RUNS_THE_SUITE, done("1,193 passed")] * 2)
    project.reviewer.will(reject("Run the whole suite."), reject())

    stalled = project.rolemux("run", "Change a", "--scope", "a.py")

    assert "1,193 passed" in project.reviewer.last_request.prompt
    assert (stalled.status, stalled.review_round) == ("no_progress", 2)
