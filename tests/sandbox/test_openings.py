"""Ports and hosts. Every server here is the test's own, on loopback."""

import base64
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rolemux.sandbox.openings import Openings
from tests.sandbox.world import KEY, plant, task_tree
from tests.support.waiting import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs a private network")
GET = "curl -sS --max-time 20"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"served\n"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a company's proxy, which then also plays the host."""
        self.server.seen.append((self.requestline, dict(self.headers)))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.handle_one_request()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def company(server, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:{KEY}@127.0.0.1:{server.port}")
    return server


@pytest.fixture
def names_lead_here(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))


@pytest.mark.parametrize(("kind", "reaches"), [("reader", False), ("implementer", True), ("check", True)])
def test_an_opened_port_is_reached_by_all_but_readers_and_no_other_port_is(confined, server, kind, reaches):
    with serving() as other:
        done = confined(
            kind, f"{GET} localhost:{server.port}; {GET} 127.0.0.1:{other.port}", ports=(server.port,)
        )

    assert done.output.startswith("served\n") == reaches and not other.seen


def test_much_data_passes_both_ways_whole(confined, server):
    echo = (
        f"head -c 5000000 /dev/urandom > sent; {GET} -H Expect: --data-binary @sent localhost:{server.port}"
    )

    assert confined("check", f"{echo} | cmp - sent", ports=(server.port,)).exit_code == 0


@linux_only
@pytest.mark.confined
def test_two_tasks_serve_on_one_port_at_once(repository, tree, confined, run, tmp_path):
    other = task_tree(repository, tmp_path / "other")
    holding = "import os, socket, time; s = socket.create_server(('', 8000)); open('up', 'w')"
    command = f"{sys.executable} -c \"{holding}\nwhile not os.path.exists('go'): time.sleep(0.02)\"; echo $?"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, command, scope="**", root=other)
        wait_until((other / "up").exists)
        (tree / "go").touch()
        second = confined("check", command)
        (other / "go").touch()

    assert first.result() == second.output == "0\n"


@pytest.mark.usefixtures("names_lead_here")
@pytest.mark.parametrize("tunnel", ["", "--proxytunnel"])
def test_a_check_reaches_a_granted_host_and_each_refusal_names_what_to_grant(confined, server, tunnel):
    host = f"packages.test:{server.port}"
    urls = f"http://{host}/ http://other.test:{server.port}/ http://packages.test/ https://secure.test/"

    done = confined("check", f"{GET} {tunnel} {urls}", hosts=(host,))

    assert done.output.startswith("served\n") and len(server.seen) == 1
    assert done.reached_hosts == (host,)
    assert done.refused_hosts == (f"other.test:{server.port}", "packages.test", "secure.test")


@pytest.mark.parametrize(
    ("kind", "reached"),
    [
        ("reader", ()),
        ("implementer", ()),
        ("check", ("granted.test",)),
        ("generator", ("granted.test", "known.test")),
        ("trusted_setup", ("granted.test", "known.test", "new.test")),
    ],
)
def test_each_kind_reaches_its_hosts_through_a_companys_proxy_whose_password_it_never_sees(
    confined, company, kind, reached
):
    command = f"env | grep -c {KEY}; {GET} http://granted.test/; {GET} -p http://known.test/ http://new.test/"
    has_proxy = f'test -n "$http_proxy" && {{ {command}; }}'

    done = confined(kind, has_proxy, hosts=("granted.test",), setup_hosts=("known.test",))

    assert done.reached_hosts == reached and done.output.count("served") == len(reached)
    assert sum("Proxy-Authorization" in headers for _, headers in company.seen) == len(reached)
    assert done.output[:2] in ("0\n", "")


def test_a_second_request_or_another_host_header_does_not_ride_on_an_allowed_one(confined, company):
    requests = r"GET http://granted.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    requests += r"GET http://other.test/ HTTP/1.1\r\n\r\n"
    sending = f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{requests}' >&3; cat <&3"

    confined("check", sending, hosts=("granted.test",))

    assert [(line, headers["Host"]) for line, headers in company.seen] == [
        ("GET http://granted.test/ HTTP/1.1", "granted.test")
    ]


@pytest.mark.usefixtures("names_lead_here")
def test_any_host_does_not_include_this_machine(confined, server):
    done = confined(
        "trusted_setup", f"{GET} --noproxy '' http://a.test:{server.port} localhost:{server.port}"
    )

    assert not server.seen and done.refused_hosts == (f"a.test:{server.port}", f"localhost:{server.port}")


@linux_only
def test_a_registry_on_this_machine_counts_as_a_host(confined, server, home):
    plant(home, {".npmrc": f"registry=http://127.0.0.1:{server.port}/\n"})
    fetching, host = f"{GET} 127.0.0.1:{server.port}", f"localhost:{server.port}"

    assert confined("generator", fetching).refused_hosts == (host,) and not server.seen
    assert confined("trusted_setup", fetching).reached_hosts == (host,)
    assert confined("generator", fetching, setup_hosts=(host,)).output == "served\n"


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("a.b.example.test", 443, True),
        ("example.test", 443, False),
        ("badexample.test", 443, False),
        ("a.example.test", 22, False),
        ("db.test", 5432, True),
        ("db.test", 443, False),
    ],
)
def test_an_entry_opens_exactly_what_it_names(host, port, allowed):
    assert Openings(hosts=("*.Example.test", "db.test:5432")).allows(host, port) == allowed


@pytest.mark.usefixtures("names_lead_here")
class TestPrivateRegistry:
    @pytest.fixture
    def registry(self, tmp_path, monkeypatch):
        certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
        making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry.test"
        naming = ["-addext", "subjectAltName=DNS:registry.test", "-out", certificate, "-keyout", key]
        subprocess.run(["openssl", *making.split(), *naming], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with serving(tls) as server:
            server.host = f"registry.test:{server.port}"
            yield server

    def test_the_proxy_logs_in_only_to_fetch_packages(self, confined, registry, home, monkeypatch):
        monkeypatch.setenv("COMPANY_TOKEN", KEY)
        plant(home, {".npmrc": f"//{registry.host}/npm/:_authToken=${{COMPANY_TOKEN}}\n"})
        paths = ["npm/@own%2fa", "npm/a/-/a.tgz", "other/a", "npm/../other", "npm/%2e%2e/x", "npm/-/whoami"]
        urls = [f"https://{registry.host}/{path}" for path in paths]
        command = f"{GET} --path-as-is {' '.join(urls)}; {GET} -d sent {urls[0]}; env | grep -c {KEY}"

        done = confined("generator", command, hosts=(registry.host,))

        assert done.output == "served\n" * len(paths) + "sent0\n"
        logins = [headers.get("Authorization") for _, headers in registry.seen]
        assert logins == [f"Bearer {KEY}"] * 2 + [None] * 5

    def test_an_index_gets_its_password_from_a_generator_and_not_from_a_check(
        self, confined, registry, monkeypatch
    ):
        monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{KEY}@{registry.host}/simple")

        for kind in ("generator", "check"):
            confined(kind, f'{GET} "$PIP_INDEX_URL/a/"', hosts=(registry.host,))

        basic = "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()
        assert [headers.get("Authorization") for _, headers in registry.seen] == [basic, None]

    def test_no_login_goes_to_an_unverified_host_or_without_tls(
        self, confined, registry, server, home, monkeypatch
    ):
        monkeypatch.delenv("SSL_CERT_FILE")
        hosts = (registry.host, f"registry.test:{server.port}")
        plant(home, {".npmrc": "".join(f"//{host}/:_authToken={KEY}\n" for host in hosts)})

        done = confined("generator", f"{GET} https://{hosts[0]}/a http://{hosts[1]}/a", hosts=hosts)

        assert "cannot verify" in done.output and not registry.seen
        assert [headers.get("Authorization") for _, headers in server.seen] == [None]
