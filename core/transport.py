"""Carries httpx's requests over aiohttp's connections.

httpx's own pool looks at every connection whenever a request starts or ends, so many turns at once cost
the square of their number. It is also several times slower for each request and each streamed token.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx
from yarl import URL


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Bytes pass unchanged: redirects, cookies and decompression stay httpx's business."""

    def __init__(self, tls: ssl.SSLContext, idle_seconds: float) -> None:
        self._tls = tls
        self._idle_seconds = idle_seconds
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, timeout, body = request.url, request.extensions["timeout"], await request.aread()
        with _as_httpx_errors():
            # aiohttp has no limit on writing, so this one covers all up to the response's head.
            async with asyncio.timeout(timeout["read"] and 2 * timeout["read"]):
                response = await self._open().request(
                    request.method,
                    URL(f"{url.scheme}://{(url.netloc + url.raw_path).decode()}", encoded=True),
                    headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                    data=body or None,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=timeout["connect"], sock_read=timeout["read"]),
                )
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        if not self._session:  # it can be made only on a running loop
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=self._idle_seconds),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
            )
        return self._session


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in self._response.content.iter_any():
                yield chunk

    async def aclose(self) -> None:
        self._response.release()  # closes the connection, unless the body was read to its end


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """aiohttp's own texts are mostly left out, since they may quote the address's query or a header."""
    try:
        yield
    except aiohttp.ConnectionTimeoutError as error:
        raise httpx.ConnectTimeout("timed out") from error
    except TimeoutError as error:
        raise httpx.ReadTimeout("timed out") from error
    except aiohttp.ClientConnectorError as error:
        raise httpx.ConnectError(str(error.os_error)) from error
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError) as error:
        raise httpx.UnsupportedProtocol("that is not an http:// or https:// address") from error
    except (aiohttp.ClientResponseError, aiohttp.http.HttpProcessingError) as error:
        raise httpx.RemoteProtocolError("the answer is not HTTP") from error
    except (aiohttp.ClientError, OSError) as error:
        raise httpx.ReadError("the connection broke") from error
    except ValueError as error:
        raise httpx.LocalProtocolError("a header can't be sent") from error
