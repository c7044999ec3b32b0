"""No link or redirect in a reply takes the token to another server."""

from contextlib import suppress

import pytest

from rolemux.credentials import Secrets
from rolemux.errors import RoleMuxError
from rolemux.github.access import Target
from rolemux.github.pulls import Pulls
from tests.support.github_server import GitHub


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("status", [200, 301, 302, 307])
def test_the_token_stays_with_its_host(hub, github, monkeypatch, host, status):
    other = GitHub()
    link = other.url.replace("127.0.0.1", host) + "/repos/acme/widgets/pulls?state=all&head=acme:x"
    pulls = Pulls(Target("here", github.url, "acme/widgets", "origin", None), Secrets({}))
    answer = github.answer
    pull = {"number": 1, "html_url": link, "state": "open", "base": {"ref": "a"}, "head": {"ref": "b"}}

    def point_elsewhere(*_):
        monkeypatch.setattr(github, "answer", answer)
        return status, {"Location": link, "Link": f'<{link}>; rel="next"'}, [pull]

    monkeypatch.setattr(github, "answer", point_elsewhere)
    with suppress(RoleMuxError):
        pulls.find("x")
    other.stop()

    assert github.answer is answer and other.asked == []
