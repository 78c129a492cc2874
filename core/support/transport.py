"""Carries httpx's requests over aiohttp's connections.

httpx's own pool looks at every connection whenever a request starts or ends, so many turns at once cost
the square of their number. It is also several times slower for each request and each streamed token.
The httpx-aiohttp package does the same job, but it has no SOCKS, and its errors quote addresses in full.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import aiohttp
import httpx
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Bytes pass unchanged: redirects, cookies and decompression stay httpx's business."""

    def __init__(
        self,
        tls: Callable[[], ssl.SSLContext],
        idle_seconds: float,
        proxy_for: Callable[[httpx.URL], str | None],
    ) -> None:
        self._pooling: dict[str, Any] = {"limit": 0, "keepalive_timeout": idle_seconds}
        self._tls, self._proxy_for = tls, proxy_for
        self._sessions: dict[tuple[str, bytes], aiohttp.ClientSession] = {}
        """Each server has its own session, so that its proxy is looked up once."""
        self._proxied: set[aiohttp.ClientSession] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, timeout, body = request.url, request.extensions["timeout"], await request.aread()
        session = self._session(url)
        with _as_httpx_errors(proxied=session in self._proxied):
            # aiohttp has no limit on writing, so this one covers all up to the response's head.
            async with asyncio.timeout(timeout["read"] and 2 * timeout["read"]):
                response = await session.request(
                    request.method,
                    URL(f"{url.scheme}://{(url.netloc + url.raw_path).decode()}", encoded=True),
                    headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                    data=body or None,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=timeout["connect"], sock_read=timeout["read"]),
                )
        if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:  # Plain HTTP has no tunnel to refuse.
            response.release()
            raise httpx.ProxyError(f"the proxy answered with HTTP {response.status}")
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, url: httpx.URL) -> aiohttp.ClientSession:
        if (server := (url.scheme, url.netloc)) not in self._sessions:  # A session needs a running loop.
            proxy = self._proxy_for(url)
            self._sessions[server] = self._open(proxy, secure=url.scheme != "http")
            if proxy:
                self._proxied.add(self._sessions[server])
        return self._sessions[server]

    def _open(self, proxy: str | None, *, secure: bool) -> aiohttp.ClientSession:
        """Opens a session for one proxy, or for none.

        A model on this machine needs no certificates, so they are loaded only for a server that does.
        """
        pooling = self._pooling | {"ssl": self._tls()} if secure or proxy else self._pooling
        session = partial(aiohttp.ClientSession, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False)
        if proxy and proxy.startswith("socks"):
            return session(connector=ProxyConnector.from_url(proxy, **pooling))
        return session(connector=aiohttp.TCPConnector(**pooling), proxy=proxy)


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in self._response.content.iter_any():
                yield chunk

    async def aclose(self) -> None:
        self._response.release()  # This closes the connection, unless the body was read to its end.


@contextmanager
def _as_httpx_errors(*, proxied: bool = False) -> Iterator[None]:
    """Turns aiohttp's errors into httpx's.

    Their own texts are mostly left out, since they may quote a query, a header or a password.
    """
    # A proxy of the wrong kind hangs up, stays silent or talks nonsense, just as a broken server does.
    route = " (through the proxy)" if proxied else ""
    try:
        yield
    except (aiohttp.ClientProxyConnectionError, ProxyConnectionError) as error:
        raise httpx.ProxyError("the proxy can't be reached") from error
    except aiohttp.ClientHttpProxyError as error:
        raise httpx.ProxyError(f"the proxy answered with HTTP {error.status}") from error
    except (ProxyError, asyncio.IncompleteReadError) as error:
        raise httpx.ProxyError("the SOCKS proxy refused the connection") from error
    except (aiohttp.ConnectionTimeoutError, ProxyTimeoutError) as error:
        raise httpx.ConnectTimeout(f"timed out{route}") from error
    except TimeoutError as error:
        raise httpx.ReadTimeout("timed out") from error
    except aiohttp.ClientConnectorError as error:
        raise httpx.ConnectError(f"{error.os_error}{route}") from error
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError) as error:
        raise httpx.UnsupportedProtocol("that is not an http:// or https:// address") from error
    except (aiohttp.ClientResponseError, aiohttp.http.HttpProcessingError) as error:
        raise httpx.RemoteProtocolError(f"the answer is not HTTP{route}") from error
    except (aiohttp.ClientError, OSError) as error:
        raise httpx.ReadError(f"the connection broke{route}") from error
    except ValueError as error:
        raise httpx.LocalProtocolError("a header can't be sent") from error
