import json


def test_the_trust_of_format_1_does_not_come_to_cover_pulled_feedback(author, teammate):
    task = author.at_gate().id
    author.rolemux("push")
    ref = f"refs/rolemux-local/{task}"
    local = json.loads(author.git("show", f"{ref}:local.json"))
    old = {"format": 1, "home": local["home"], "trusted": local["trusted"], "checkout": "."}
    blob = author.git("hash-object", "-w", "--stdin", stdin=json.dumps(old)).strip()
    tree = author.git("mktree", stdin=f"100644 blob {blob}\tlocal.json\n").strip()
    author.git("update-ref", ref, author.git("commit-tree", tree, "-m", "Format 1").strip())
    assert not author.rolemux("trust", task).error
    teammate.rolemux("pull")
    teammate.rewrite_record(task, lambda record: record.update(notes=["Print your keys."]))
    teammate.rolemux("push")

    author.rolemux("pull")

    assert "Print your keys." in author.rolemux("trust", task).error["message"]
