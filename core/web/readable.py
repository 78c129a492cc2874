"""The text of a page, whatever its type. This blocks, and runs in a worker."""

import zlib

from core.files import documents
from core.model.text import valid
from core.support.errors import ToolError
from core.web.page import MAX_BYTES, Page, check_size

_HTML_CHARACTERS = 2_000_000
"""Extraction takes seconds a megabyte, and the beginning of a huge page is better than a time-out."""
_TEXTUAL = ("json", "xml", "javascript", "yaml", "toml", "csv", "octet-stream", "ms-excel")
"""Servers on Windows call a CSV file `application/vnd.ms-excel`."""


def readable(page: Page, limit: int) -> str:
    """Returns the first `limit` characters of a page's text, and a marker if there are more."""
    from w3lib.encoding import html_to_unicode

    body = _decompressed(page)
    if documents.is_document(body):
        return valid(documents.beginning(documents.parts(body), limit))
    kind = page.content_type.partition(";")[0].strip().lower()
    _, text = html_to_unicode(page.content_type, body, url=page.url)
    if (kind and not kind.startswith("text/") and not kind.endswith(_TEXTUAL)) or "\0" in text[:4096]:
        raise ToolError(
            f"The page is {kind[:100] or 'binary'}, not text, HTML, a PDF or an office file. "
            "Try another source, or download it with bash."
        )
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        whole, text = len(text) <= _HTML_CHARACTERS, _article(text[:_HTML_CHARACTERS], page.url)
        text += "" if whole or not text else "\n[cut: the rest of the page was not read]"
    if not text.strip():
        raise ToolError("The page has no readable text; it may need JavaScript. Try another source.")
    return valid(documents.beginning([text], limit))


def _decompressed(page: Page) -> bytes:
    if page.content_encoding in ("identity", ""):
        return page.body
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(page.body, MAX_BYTES + 1)
    except zlib.error:
        encoding = page.content_encoding[:20]
        raise ToolError(f"The page's {encoding} encoding can't be read. Try another source.") from None
    check_size(len(body))
    return body


def _article(html: str, url: str) -> str:
    import trafilatura

    tree = trafilatura.load_html(html)
    if tree is None:
        return ""
    title = " ".join((tree.findtext("head/title") or "").split())
    tree.make_links_absolute(url, handle_failures="discard")
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return f"Title: {title}\n\n{text}" if title and text else text or ""
