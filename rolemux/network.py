"""How RoleMux's own requests leave the machine: through the proxy and certificates that curl would use."""

import ipaddress
import os
import ssl
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx2

from rolemux.credentials import without_url_passwords
from rolemux.errors import RoleMuxError

# httpx2 itself reads SSL_CERT_FILE and SSL_CERT_DIR, and otherwise the system's store.
_MORE_CERTIFICATES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


def client_options(url: str) -> dict[str, Any]:
    """The arguments of an httpx2 client that talks only to the server at `url`."""
    if url.startswith("https:"):
        verify = certificates()
    else:
        # Certificates are slow to load, so plain HTTP gets a context that trusts none.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"proxy": _proxy(url), "verify": verify, "trust_env": False}


def certificates() -> ssl.SSLContext:
    """The certificates to trust: the system's, and those that curl's and requests' variables name."""
    variable = "SSL_CERT_FILE"
    try:
        context = httpx2.create_ssl_context()
        for variable in _MORE_CERTIFICATES:
            if path := os.environ.get(variable):
                if os.path.isdir(path):
                    context.load_verify_locations(capath=path)
                else:
                    context.load_verify_locations(cafile=path)
    except OSError as error:
        message = f"Cannot read the certificates in {variable}: {error.strerror}. Point it at a PEM file."
        raise RoleMuxError("BAD_CONFIG", message) from None
    return context


def obstacle(url: str, error: BaseException | None) -> str:
    """The remedy when a certificate or a proxy may be why `url` was not reached; "" otherwise."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"Its certificate is not trusted ({error.verify_message.rstrip('.')}). "
            "Add your company's CA to the system's store, or name its file in SSL_CERT_FILE."
        )
    if proxy := _proxy(url):
        return f"The request went to the proxy {proxy.url}. Check that, or add the host to no_proxy."
    return ""


def _proxy(url: str) -> httpx2.Proxy | None:
    if is_this_machine(url) or not getproxies():
        return None
    # Slow to import, but unlike httpx2 it knows address ranges in no_proxy, and macOS's exceptions.
    from requests.utils import get_environ_proxies, select_proxy

    if not (address := select_proxy(url, get_environ_proxies(url))):
        return None
    scheme, _, rest = address.rpartition("://")
    # GNOME writes socks:// for SOCKS5.
    scheme = {"": "http", "socks": "socks5"}.get(scheme, scheme)
    try:
        return httpx2.Proxy(f"{scheme}://{rest}")
    except (ValueError, httpx2.InvalidURL):
        shown = without_url_passwords(f"{scheme}://{rest}")
        message = f"The proxy {shown} is not an http, https or socks5 address. Correct its variable."
        raise RoleMuxError("BAD_CONFIG", message) from None


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    # OLLAMA_HOST=0.0.0.0 is a common setting, and reaches loopback.
    return address.is_loopback or address.is_unspecified
