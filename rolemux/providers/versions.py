"""The releases of every agent CLI, for the tests that install and try them."""

from rolemux.config.schema import ProviderSettings
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.registry import AGENT_CLIS, create_provider
from rolemux.providers.vendor import Releases

RELEASES: dict[str, Releases] = {}
for name in AGENT_CLIS:
    cli = create_provider(name, ProviderSettings())
    if isinstance(cli, AgentCli) and cli.vendor.releases:
        RELEASES[name] = cli.vendor.releases
