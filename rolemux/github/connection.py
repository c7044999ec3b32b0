"""Sends PyGithub's requests as RoleMux sends all others. Its own ignore the system's certificates."""

from typing import Any, cast
from urllib.parse import urlsplit

import httpx2
from github.Requester import HTTPSRequestsConnectionClass, Requester, RequestsResponse

from rolemux.network import client_options


def connect_to(api_url: str) -> None:
    """Holds for each PyGithub client that is made afterwards."""
    client = httpx2.Client(**client_options(api_url))
    api = urlsplit(api_url)
    origin = f"{api.scheme}://{api.netloc.rpartition('@')[2]}"

    class Connection(HTTPSRequestsConnectionClass):
        def getresponse(self) -> RequestsResponse:
            response = client.request(
                self.verb, origin + self.url, headers=self.headers, content=self.input, timeout=self.timeout
            )
            return RequestsResponse(cast(Any, response))

    Requester.injectConnectionClasses(cast(Any, Connection), Connection)
