"""Where each model API lives, and which key belongs to it."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import redacted, without_url_passwords
from rolemux.errors import RoleMuxError

COMPATIBLE = "compatible"
_OLLAMA_PORT = 11434


class Vendor(Struct, frozen=True):
    """The defaults of one kind of model API."""

    url: str
    key_variables: tuple[str, ...] = ()
    """Empty for a server that needs no key."""
    url_variable: str = ""
    efforts: tuple[str, ...] = ("low", "medium", "high")
    speeds: tuple[str, ...] = ()
    start: str = "Check its address and your network"


VENDORS = {
    "openai": Vendor(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        ("none", "minimal", "low", "medium", "high", "xhigh"),
        ("standard", "fast", "priority", "flex"),
    ),
    "anthropic": Vendor(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        ("low", "medium", "high", "xhigh", "max"),
        ("standard", "fast"),
    ),
    "google": Vendor(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        ("minimal", "low", "medium", "high"),
        ("standard", "fast", "priority", "flex"),
    ),
    "openrouter": Vendor("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": Vendor(
        f"http://localhost:{_OLLAMA_PORT}/v1",
        url_variable="OLLAMA_HOST",
        start="Start it with `ollama serve`",
    ),
    "lmstudio": Vendor("http://localhost:1234/v1", start="Start its server with `lms server start`"),
    COMPATIBLE: Vendor("", start="Start the server"),
}


class Endpoint(Struct, frozen=True):
    """One configured model API: its address, and the variables that may hold its key."""

    name: str
    vendor: str
    url: str
    """As the vendor's client wants it: with /v1 for the OpenAI family, without a version for the others."""
    key_variables: tuple[str, ...]
    aliases: dict[str, str]

    @property
    def key(self) -> str:
        for name in self.key_variables:
            if key := os.environ.get(name, "").strip():
                return key
        return ""

    @property
    def is_local(self) -> bool:
        return self.vendor in ("ollama", "lmstudio")

    def key_remedy(self) -> str:
        """What to do about a key that is missing or cannot be sent; "" when all is well."""
        if self.key_variables and not self.key:
            return f"{self.name} has no API key. Set {self.key_variables[0]} in the environment."
        if not (self.key.isascii() and self.key.isprintable()):
            return f"The API key for {self.name} holds a line break or a stray character. Copy it again."
        return ""

    def refused_key(self, detail: str) -> str:
        fix = f"Check the key in {self.key_variables[0]}" if self.key_variables else "Set its api_key_env"
        return self.scrubbed(f"{self.name} refused the request: {detail}. {fix}.")

    def unreachable(self, remedy: str) -> str:
        remedy = remedy or f"{VENDORS[self.vendor].start}, or correct the base URL."
        return self.scrubbed(f"Cannot reach {self.name} at {self.url}. {remedy}")

    def scrubbed(self, text: str) -> str:
        """`text` without keys and passwords, which servers echo in their errors."""
        return without_url_passwords(redacted(text, also=self.key_variables))


def find_endpoint(name: str, settings: ProviderSettings, env: Mapping[str, str]) -> Endpoint:
    """The endpoint of a provider. One that the user named gets a key only through `api_key_env`."""
    vendor = name if name in VENDORS and not settings.kind else COMPATIBLE
    known = VENDORS[vendor]
    url = settings.base_url or env.get(known.url_variable) or known.url
    if not url:
        message = f'[providers.{name}] has no base_url. Add one, such as "http://localhost:8080/v1".'
        raise RoleMuxError("BAD_CONFIG", message)
    keys = (settings.api_key_env,) if settings.api_key_env else known.key_variables
    return Endpoint(name, vendor, client_url(name, vendor, url), keys, settings.aliases)


def client_url(name: str, vendor: str, url: str) -> str:
    """`url` in the form that the vendor's client wants. People write it with its version or without."""
    url = url.strip().rstrip("/")
    if vendor == "ollama" and "://" not in url:
        if not re.search(r":\d+$", url):
            url += f":{_OLLAMA_PORT}"
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        message = f"The address of {name}, {without_url_passwords(url)}, is not an http(s) URL. Correct it."
        raise RoleMuxError("BAD_CONFIG", message) from None
    if vendor in ("anthropic", "google"):
        return re.sub(r"/v1(beta)?$", "", url)
    if vendor == "ollama":
        return re.sub(r"/(v1|api)$", "", url) + "/v1"
    return url if parts.path else f"{url}/v1"
