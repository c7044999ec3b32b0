"""The person's logins to private package registries, which the proxy adds so that no command sees them."""

import base64
import netrc
import os
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from rolemux.sandbox.openings import host_entry
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.tool_settings import harmless_settings, paths_named_in
from rolemux.sandbox.toolchains import in_home

_NPM_LOGIN = re.compile(r"""^\s*(//\S+?):(_authToken|_auth)\s*=\s*["']?([^"'\s]+)""", re.MULTILINE)
_PYTHON_SETTINGS = (".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml")
_PYTHON_INDEX = re.compile(r"(PIP|UV)_(EXTRA_|DEFAULT_)?INDEX(_URL)?")
_ADDRESS = re.compile(r"""https?://[^\s"']+""")


class Login(Struct, frozen=True):
    host: str
    """As an entry of `hosts`."""
    path: str
    """It is good for this path and all below it."""
    authorization: str
    is_plain: bool = False
    """Whether the person's own settings send it without TLS."""

    def covers(self, path: str) -> bool:
        """Only packages are fetched with it. npm has accounts and tokens under `/-/`."""
        plain = unquote(path)
        is_roundabout = re.search(r"(^|/)\.\.?($|[/;?])|\\|//|%", plain)
        return plain.startswith(self.path) and not is_roundabout and not plain.startswith(f"{self.path}-/")


def logins_for(policy: Policy) -> list[Login]:
    """Empty for a command that installs nothing, and for trusted set-up, which has the credentials itself."""
    if not policy.may_install or policy.rights.package_credentials:
        return []
    logins = [*_npm_logins(), *_python_logins()]
    return sorted(logins, key=lambda login: -len(login.path))


def _npm_logins() -> list[Login]:
    logins, text = [], _settings(".npmrc")
    for address, kind, written in _NPM_LOGIN.findall(text):
        secret = re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], ""), written)
        with suppress(ValueError):
            url = urlsplit(f"https:{address}")
            scheme = "Bearer" if kind == "_authToken" else "Basic"
            if url.hostname and secret.isascii() and secret.isprintable() and secret:
                host, path = host_entry(url.hostname, url.port or 443), url.path.rstrip("/") + "/"
                logins.append(Login(host, path, f"{scheme} {secret}", f"http://{url.netloc}" in text))
    return logins


def _python_logins() -> list[Login]:
    texts = [value for name, value in os.environ.items() if _PYTHON_INDEX.fullmatch(name)]
    for name in _PYTHON_SETTINGS:
        texts += [line for line in _settings(name).splitlines() if "proxy" not in line.partition("=")[0]]
    logins = []
    for address in _ADDRESS.findall("\n".join(texts)):
        with suppress(ValueError):
            url = urlsplit(address)
            pair = f"{unquote(url.username)}:{unquote(url.password or '')}" if url.username else None
            if url.hostname and (pair := pair or _from_netrc(url.hostname)):
                # An index keeps its files beside its pages, not below them.
                path = url.path.rstrip("/").rpartition("/")[0] + "/"
                header = f"Basic {base64.b64encode(pair.encode()).decode()}"
                logins.append(
                    Login(host_entry(url.hostname, url.port or 443), path, header, url.scheme == "http")
                )
    return logins


def _from_netrc(host: str) -> str | None:
    with suppress(OSError, netrc.NetrcParseError, KeyError):
        user, _, password = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts[host]
        return f"{user}:{password}"
    return None


def _settings(name: str) -> str:
    texts = []
    for _, file in in_home(name):
        with suppress(OSError):
            texts.append(os.fsdecode(file.read_bytes()))
    return "\n".join(texts)


class Interception:
    """What the proxy needs to read and amend a command's HTTPS requests to the hosts of `logins`.

    It is an authority that is made for one turn, and that only this turn's commands trust.
    """

    def __init__(self, policy: Policy, logins: list[Login]) -> None:
        trusted = _trusted_by_the_person(Path(policy.checkout or policy.root))
        self.to_registry = ssl.create_default_context(cadata=trusted or None)
        self.to_command = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        names = {urlsplit(f"//{login.host}").hostname or "" for login in logins}
        # Behind a proxy, npm checks a host that is named by its address as if it were localhost.
        authority, certificate_and_key = _certificates(names | {"localhost", "127.0.0.1"})
        key_file = Path(policy.folder, "proxy.pem")  # ssl loads a key only from a file.
        key_file.write_bytes(certificate_and_key)
        self.to_command.load_cert_chain(key_file)
        key_file.unlink()
        policy.authorities.write_text(f"{trusted}\n{authority.decode()}")


def _trusted_by_the_person(checkout: Path) -> str:
    import certifi

    named = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT")
    files = [ssl.get_default_verify_paths().cafile or certifi.where(), *filter(None, map(os.getenv, named))]
    found = []
    for file in [*map(Path, files), *paths_named_in(harmless_settings(checkout))]:
        with suppress(OSError):
            text = file.read_bytes().decode("ascii", "ignore")
            found += re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
    return "\n".join(found)


def _certificates(names: set[str]) -> tuple[bytes, bytes]:
    """A new authority's certificate, and the certificate and key that it gives to `names`."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    authoritys_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer, now = x509.Name.from_rfc4514_string("CN=RoleMux sandbox authority"), datetime.now(UTC)

    def draft(subject: x509.Name, own: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        times = (now - timedelta(days=1), now + timedelta(days=7))
        builder = x509.CertificateBuilder(
            issuer, subject, own.public_key(), x509.random_serial_number(), *times
        )
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authoritys_key.public_key())
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(own.public_key()), False)
        builder = builder.add_extension(x509.BasicConstraints(own is authoritys_key, None), True)
        return builder.add_extension(signer, False)

    subjects: list[x509.GeneralName] = []
    for name in sorted(names):
        try:
            subjects.append(x509.IPAddress(ip_address(name)))
        except ValueError:
            subjects.append(x509.DNSName(name.encode("idna").decode()))
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = draft(issuer, authoritys_key).add_extension(signs_certificates, True)
    server = draft(x509.Name.from_rfc4514_string("CN=RoleMux sandbox proxy"), key)
    server = server.add_extension(x509.SubjectAlternativeName(subjects), False)
    server = server.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    signed = [each.sign(authoritys_key, hashes.SHA256()).public_bytes(pem) for each in (authority, server)]
    return signed[0], signed[1] + private
