import pytest

from tests.support.pictures import PNG
from tests.support.scripted import approve, done, fail, plan, reject, reply, unit, write


@pytest.fixture
def shot(tmp_path):
    file = tmp_path / "Screenshot 1.jpg"
    file.write_bytes(PNG)
    return file


def images_of(actor):
    return [
        [(each.file.read_bytes(), each.media_type) for each in request.turn.images]
        for request in actor.requests
    ]


def test_each_role_gets_the_attachments_once_and_the_record_holds_none_of_them(project, shot, tmp_path):
    (log := tmp_path / "crash.log").write_bytes("\ufeff\x1b[31mKeyError: größe\x1b[0m\r```\r\n".encode())
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("still wrong"), approve("F1"))

    gate = project.rolemux("run", "Fix it", "--quick", "--attach", shot, "--attach", log)

    assert gate.status == "approval_required"
    for role in (project.implementer, project.reviewer):
        assert images_of(role) == [[(PNG, "image/png")], []]
        assert role.last_request.history.count("````\nKeyError: größe\n```\n````") == 1
    assert "- crash.log" in project.rolemux("approval", "show").report
    stored = project.git("cat-file", "--batch-all-objects", "--batch")
    assert "crash.log" in stored and "KeyError" not in stored and "IHDR" not in stored
    project.rolemux("abandon", gate.id)
    project.rolemux("prune")
    assert not list(project.root.glob(".git/**/*.png"))


def test_a_plans_units_get_them_though_the_original_is_gone(project, shot):
    project.planner.will(plan(unit("one")))
    project.reviewer.will(approve(), approve(), approve())
    project.implementer.will(write("one.py", "one = 1\n"), done())
    gate = project.rolemux("run", "Build it", "--attach", shot)
    shot.unlink()

    project.decide(gate)

    assert project.rolemux("resume").approval_kind == "code"
    assert images_of(project.planner) == images_of(project.implementer) == [[(PNG, "image/png")]]


def test_a_model_that_takes_no_image_is_named_before_any_call(project, provider, shot):
    provider.blind_models.add("reviewer")

    refused = project.rolemux("run", "Fix it", "--quick", "--attach", shot)

    assert (refused.exit_code, refused.code) == (2, "NO_IMAGES") and "codex/reviewer" in refused.error[
        "message"
    ]
    assert not provider.request_count and not project.stored_state()


def test_so_is_one_that_would_enter_a_race(project, provider, shot):
    provider.blind_models.add("blind")
    rivals = ("--implementer", "claude/sighted", "--implementer", "codex/blind")

    assert project.rolemux("run", "Fix it", "--quick", "--attach", shot, *rivals).code == "NO_IMAGES"
    assert not project.stored_state()


def test_nor_does_a_later_change_of_model_drop_the_image(project, provider, shot):
    provider.blind_models.add("blind")
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"))
    task = project.rolemux("run", "Fix it", "--quick", "--attach", shot).id
    project.rolemux(
        "amend", task, "--role", "implementer", "--runner", "codex", "--model", "blind", "--human-confirmed"
    )

    assert project.rolemux("retry", task).code == "NO_IMAGES" and not provider.actor("blind").requests


@pytest.mark.parametrize("is_copied", [True, False])
def test_a_missing_attachment_is_asked_for_and_the_gate_says_if_it_never_came(project, shot, is_copied):
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.rolemux("run", "Fix it", "--quick", "--attach", shot).id
    (kept := next(project.root.glob(".git/**/*.png"))).unlink()

    stop = project.rolemux("retry", task)
    assert stop.code == "ATTACHMENT_MISSING" and len(project.implementer.requests) == 1
    assert f"{shot.name} to {kept.relative_to(project.root)}" in stop.error["message"]
    if is_copied:
        kept.write_bytes(PNG)
    gate = project.rolemux("resume", task)

    assert gate.status == "approval_required"
    assert ("you cannot see it" in project.reviewer.last_request.prompt) != is_copied
    assert (shot.name in gate.advisories.get("ATTACHMENT_MISSING", "")) != is_copied


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        (b" \n", "empty"),
        (b"%PDF-1.7\n\xe2\xe3\0", "neither UTF-8 text"),
        (b"x" * 300_000, "262,144 bytes"),
        (PNG + bytes(4_000_000), "3,750,000 bytes"),
    ],
    ids=["missing", "empty", "binary", "long text", "large image"],
)
def test_a_file_that_cannot_be_attached_starts_nothing(project, tmp_path, content, said):
    if content:
        (tmp_path / "file").write_bytes(content)

    refused = project.rolemux("run", "Fix it", "--quick", "--attach", tmp_path / "file")

    assert refused.exit_code == 2 and said in refused.error["message"] and not project.stored_state()


def test_a_follow_up_has_them_too(project, shot):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve(), approve())
    project.decide(project.rolemux("run", "Fix it", "--quick", "--attach", shot))
    shot.unlink()

    gate = project.rolemux("tell", "Closer to the picture")

    assert gate.status == "approval_required" and "ATTACHMENT_MISSING" not in gate.advisories
    assert images_of(project.implementer)[-1] == images_of(project.reviewer)[-1] == [(PNG, "image/png")]


def test_a_race_waits_for_a_missing_text_whose_copy_loses_its_keys_too(project, provider, tmp_path):
    token, rivals = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7", [provider.actor(name) for name in "xy"]
    (log := tmp_path / "crash.log").write_bytes(f"It crashed with {token}\n".encode("utf-16"))
    racing = ("--implementer", "claude/x", "--implementer", "codex/y")
    task = project.rolemux("run", "Fix it", "--scope", "a.py", "--attach", log, *racing, "--later").id
    (kept := next(project.root.glob(".git/**/*.plain"))).unlink()

    assert "crash.log to" in str(project.rolemux("resume", task)) and not provider.request_count
    kept.write_bytes(log.read_bytes())
    for rival in rivals:
        rival.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(reply({"winner": "a"}), approve())

    assert project.rolemux("resume", task).status == "approval_required"
    assert all("It crashed with [key removed]" in rival.last_request.prompt for rival in rivals)
