"""The way to a model's server: proxies, certificates, redirects, and why a connection failed."""

import functools
import ipaddress
import socket
import ssl
import sys
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agentkernel.models.interface import ModelFailure

if TYPE_CHECKING:
    import httpx2

# Where a redirect that was not followed leads.
REDIRECT_HEADER = "x-agentkernel-redirect"
# Each of these waits for all of `model_timeout`, and may be paid for.
_RETRIES_IF_SILENT = 2
# A server that never answered is more likely off than busy. One that did is worth a longer wait.
_RETRIES_IF_NEVER_REACHED = 3
_RETRIES_IF_LOST = 7
_WHERE = "in the notebook (%env) or before Jupyter starts"


@dataclass(frozen=True)
class Route:
    # By scheme, and under "all" and "no", as `urllib` has them. They may hold a password.
    proxies: tuple[tuple[str, str], ...] = field(repr=False)
    ca_file: str | None
    ca_folder: str | None

    def proxy_for(self, url: str) -> str | None:
        parts, proxies = urlsplit(url), dict(self.proxies)
        listed = urllib.request.proxy_bypass_environment(parts.netloc, proxies)  # type: ignore[attr-defined]
        if listed or _is_loopback(parts.hostname or ""):
            return None
        proxy = proxies.get(parts.scheme) or proxies.get("all")
        return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def route(host: Mapping[str, str], client: Mapping[str, str]) -> Route:
    """The host's, changed by those of the client's variables that it did not just inherit."""
    # Reading them takes a tenth of a chat's turn. Only macOS and Windows have any elsewhere.
    has_any = sys.platform != "linux" or any(name.lower().endswith("_proxy") for name in host)
    proxies = urllib.request.getproxies() if has_any else {}
    # Lower case comes last and wins, as it does for `urllib`.
    for name, value in sorted(client.items()):
        if name.lower().endswith("_proxy") and host.get(name) != value:
            proxies[name.lower().removesuffix("_proxy")] = value
    both = {**host, **client}
    listed = tuple(sorted(proxies.items()))
    return Route(listed, both.get("SSL_CERT_FILE"), both.get("SSL_CERT_DIR"))


def http_client(way: Route, url: str) -> "httpx2.AsyncClient":
    """The SDKs' own would read this process's environment, and not the client's."""
    import httpx2

    from agentkernel.models.pools import Pools

    verify: ssl.SSLContext | bool = True
    if url.startswith("https:") and (way.ca_file or way.ca_folder):
        try:
            verify = ssl.create_default_context(cafile=way.ca_file, capath=way.ca_folder)
        except OSError as error:
            message = f"SSL_CERT_FILE cannot be read ({error}). Point it at a PEM file."
            raise ModelFailure("MODEL_UNREACHABLE", message) from None
    new_pool = functools.partial(
        httpx2.AsyncHTTPTransport,
        verify=httpx2.create_ssl_context(verify, trust_env=False),
        proxy=way.proxy_for(url),
        trust_env=False,
        socket_options=[(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)],
    )
    try:
        transport = Pools(new_pool)
    except ImportError:
        message = "The proxy speaks SOCKS. Run `pip install socksio` where Jupyter runs."
        raise ModelFailure("MODEL_UNREACHABLE", message) from None
    except (ValueError, httpx2.InvalidURL):
        message = f"The proxy's address is not a URL. Set HTTPS_PROXY or ALL_PROXY again, {_WHERE}."
        raise ModelFailure("MODEL_UNREACHABLE", message) from None
    hooks = {"response": [_stay_on_this_server]}
    return httpx2.AsyncClient(
        transport=transport, trust_env=False, follow_redirects=True, event_hooks=hooks
    )


def unreachable(
    error: Exception, way: Route, url: str, seconds: float, has_answered: bool
) -> ModelFailure:
    """What an SDK's connection error means. The message may quote a credential."""
    import httpx2

    where = urlsplit(url).netloc.rpartition("@")[2]
    if proxy := way.proxy_for(url):
        where += f" through the proxy {urlsplit(proxy).netloc.rpartition('@')[2]}"
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelFailure(
                "MODEL_UNREACHABLE",
                f"The certificate of {where} is not trusted ({cause.verify_message}). If your "
                f"network inspects TLS, set SSL_CERT_FILE to its authority's PEM file, {_WHERE}.",
            )
        if isinstance(cause, httpx2.ReadTimeout):
            message = (
                f"{where} sent nothing for {seconds:g} s. For a slow one, raise model_timeout."
            )
            return ModelFailure("MODEL_UNREACHABLE", message, "retry", retries=_RETRIES_IF_SILENT)
    why = next((str(cause) for cause in reversed(causes) if str(cause)), "no answer").rstrip(".")
    fix = "Check the network, base_url and HTTPS_PROXY."
    message = f"The connection to {where} failed ({why}). {fix}"
    retries = _RETRIES_IF_LOST if has_answered else _RETRIES_IF_NEVER_REACHED
    return ModelFailure("MODEL_UNREACHABLE", message, "retry", retries=retries)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while isinstance(error, Exception) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


async def _stay_on_this_server(response: "httpx2.Response") -> None:
    """A redirect would take the conversation along, and any key but that in `Authorization`."""
    if response.has_redirect_location:
        here = response.request.url
        there = here.join(response.headers["location"])
        same = (there.host, there.port) == (here.host, here.port)
        if not same or there.scheme not in (here.scheme, "https"):
            del response.headers["location"]
            response.headers[REDIRECT_HEADER] = f"{there.scheme}://{there.netloc.decode()}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
