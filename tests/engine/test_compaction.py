"""A session that its provider has summarised is briefed again."""

from rolemux.providers.protocol import Compacted
from tests.support.scripted import approve, done, reject, write

RUN = ("run", "Make a two", "--scope", "a.py")


def test_a_verdict_from_a_summary_does_not_count(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(reject("Not three."), Compacted(), reject("From memory."), approve("F1"))

    ran = project.rolemux(*RUN)

    _, second, third = (request.prompt for request in project.reviewer.requests)
    assert ran.status == "approval_required" and "Make a two" not in second
    assert all(part in third for part in ("Make a two", "-a = 1", "+a = 2", "Not three."))


def test_a_reviewer_that_may_be_summarised_unnoticed_starts_afresh_each_turn(project):
    project.provider.tells_of_summaries = False
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(reject("Not three."), approve("F9"), approve("F1"))

    assert project.rolemux(*RUN).status == "approval_required"

    _, second, repair = requests = project.reviewer.requests
    assert len({request.session for request in requests}) == 3
    for request in (second, repair):
        assert all(part in request.prompt for part in ("Make a two", "-a = 1", "+a = 2", "Not three."))


def test_a_reviewer_that_never_fits_approves_nothing(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(Compacted(), approve(), Compacted(), approve())

    assert project.rolemux(*RUN).code == "TOO_LARGE"


def test_an_implementers_work_stands_and_its_next_prompt_has_the_task(project):
    project.implementer.will(write("a.py", "a = 3\n"), Compacted(), done())
    project.implementer.will(write("a.py", "a = 4\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(reject("Not three."), reject("Not four.", resolved=["F1"]), approve("F2"))

    assert project.rolemux(*RUN).status == "approval_required"

    assert ["Make a two" in request.prompt for request in project.implementer.requests] == [True, True, False]
    assert len({request.session for request in project.implementer.requests}) == 1
