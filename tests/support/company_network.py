"""A company's network on loopback: a CA of its own, and a proxy that alone knows the company's hosts."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

HOST = "inside.company.test"


def make_certificate(folder):
    """Self-signed, so that it is its own CA."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=Company"
    names = f"subjectAltName=DNS:{HOST},IP:127.0.0.1"
    files = ["-keyout", folder / "key.pem", "-out", folder / "ca.pem"]
    subprocess.run(["openssl", *request.split(), "-addext", names, *files], check=True, capture_output=True)
    return folder / "ca.pem"


class _Tunnel(StreamRequestHandler):
    """Speaks HTTP CONNECT and SOCKS5, and ends the TLS itself, as a proxy that inspects traffic does."""

    rbufsize = 0

    def handle(self):
        if self.rfile.read(1) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            self.server.asked.append(self.request.recv(300)[5:-2].decode())
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            self.server.asked.append(self.rfile.readline().split()[1].decode().rpartition(":")[0])
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.server.target_port)) as target,
        ):
            while data := (source := select.select([client, target], [], [])[0][0]).recv(65536):
                (target if source is client else client).sendall(data)


@contextmanager
def company_proxy(folder, target_port):
    """Whatever it is asked for, it connects to `target_port` on loopback."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as proxy:
        proxy.daemon_threads, proxy.asked, proxy.target_port = True, [], target_port
        proxy.address = f"127.0.0.1:{proxy.server_address[1]}"
        proxy.ca = str(make_certificate(folder))
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(proxy.ca, folder / "key.pem")
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
