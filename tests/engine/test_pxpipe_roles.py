"""Which roles go through pxpipe."""

from rolemux.providers import pxpipe


def test_by_default_an_implementer_goes_through_pxpipe_and_a_reviewer_does_not(project, home, monkeypatch):
    file = home / ".rolemux/config.toml"
    file.write_text(file.read_text().replace("pxpipe = false", ""))
    proxied = []

    def through_pxpipe(provider, name, settings, turn):
        proxied.append(turn)
        return provider.run(turn)

    monkeypatch.setattr(pxpipe, "through_pxpipe", through_pxpipe)

    assert project.at_gate().status == "approval_required"
    assert proxied == [project.implementer.last_request.turn]
