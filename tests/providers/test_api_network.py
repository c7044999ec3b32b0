"""Proxies and a company's own CA, for the model APIs and for GitHub."""

import json
import ssl

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import Secrets
from rolemux.errors import RoleMuxError
from rolemux.github.access import Target, Token
from rolemux.github.api import Api
from rolemux.network import client_options
from tests.providers.harness import DONE
from tests.support.company_network import HOST, company_proxy
from tests.support.model_apis import ApiHarness
from tests.support.model_server import Reply


class TestCompanyNetwork(ApiHarness):
    name = "openai"
    url = f"https://{HOST}"

    @pytest.fixture(autouse=True)
    def _network(self, _world, monkeypatch):
        monkeypatch.setattr("rolemux.github.api.BACKOFF", lambda _: 0)
        monkeypatch.setattr("rolemux.providers.api.retries.FAULT_PAUSES", ())
        self.script(Reply(DONE))
        self.set = monkeypatch.setenv
        with company_proxy(self.folder, self.server.server_port) as self.proxy:
            yield

    def settings(self):
        return ProviderSettings(base_url=self.url)

    def ask_github(self):
        """Any path that the stand-in serves will do."""
        api = Api(Target(HOST, self.url, "a/b", "origin", None), Token("dummy", "gh"), Secrets({}))
        return api.send(lambda: api.github.requester.requestJsonAndCheck("GET", "/models")[1])

    def assert_all_answer(self):
        assert json.loads(self.run().reply) == DONE
        assert [model.id for model in self.provider().models()] == [self.model]
        assert self.ask_github()["object"] == "list"

    @pytest.mark.parametrize("name", ["openai", "anthropic", "google"])
    @pytest.mark.parametrize(
        ("variable", "scheme", "certificates"),
        [
            ("HTTPS_PROXY", "http://", "SSL_CERT_FILE"),
            ("https_proxy", "", "REQUESTS_CA_BUNDLE"),
            ("all_proxy", "socks5://", "CURL_CA_BUNDLE"),
            ("ALL_PROXY", "socks://", "SSL_CERT_FILE"),
        ],
    )
    def test_requests_take_the_proxy_and_trust_the_ca(self, name, variable, scheme, certificates):
        self.name = name
        self.set(variable, scheme + self.proxy.address)
        self.set(certificates, self.proxy.ca)

        self.assert_all_answer()

        assert self.proxy.asked == [HOST] * 3

    def test_the_systems_store_is_trusted(self, monkeypatch):
        monkeypatch.delenv("SSL_CERT_FILE")
        paths = ssl.get_default_verify_paths()._replace(openssl_cafile=self.proxy.ca)
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
        monkeypatch.setattr("platform.system", lambda: "Linux")
        self.set("https_proxy", self.proxy.address)

        self.assert_all_answer()

    def test_an_unknown_ca_is_refused_with_the_remedy(self):
        self.set("https_proxy", self.proxy.address)

        assert "SSL_CERT_FILE" in self.run().failure.message and self.requests() == []
        with pytest.raises(RoleMuxError, match="SSL_CERT_FILE"):
            self.ask_github()

    @pytest.mark.parametrize("name", ["openai", "anthropic", "google", "ollama", "lmstudio", "openrouter"])
    def test_this_machine_is_never_proxied(self, name):
        self.name, self.url = name, self.server.url
        for variable in ("HTTP_PROXY", "http_proxy", "all_proxy"):
            self.set(variable, f"http://{self.proxy.address}")

        self.assert_all_answer()

        assert self.proxy.asked == []

    @pytest.mark.parametrize(
        ("variable", "value", "named"),
        [
            ("https_proxy", "ftp://me:hunter2@127.0.0.1", "not an http, https or socks5"),
            ("CURL_CA_BUNDLE", "missing.pem", "CURL_CA_BUNDLE"),
        ],
    )
    def test_a_bad_variable_is_named(self, variable, value, named):
        self.set("https_proxy", self.proxy.address)
        self.set(variable, value)

        message = self.run().failure.message

        assert named in message and "hunter2" not in message

    def test_a_proxy_that_is_down_is_named_without_its_password(self):
        self.proxy.shutdown()
        self.proxy.socket.close()
        self.set("https_proxy", f"http://me:hunter2@{self.proxy.address}")

        message = self.run().failure.message

        assert self.proxy.address in message and "hunter2" not in message


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("localhost", False),
        ("[::1]", False),
        ("0.0.0.0", False),
        ("192.0.2.7", False),
        ("gpu.company.test", False),
        ("198.51.100.7", True),
        ("localhost.example.test", True),
    ],
)
def test_no_proxy_takes_names_and_ranges(host, proxied, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "192.0.2.0/24, .company.test")

    assert bool(client_options(f"http://{host}:11434/v1")["proxy"]) == proxied
