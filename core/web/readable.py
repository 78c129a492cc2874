"""The text of a page, whatever its type."""

import httpx

from core.files import pdf
from core.model.text import valid
from core.support.errors import ToolError
from core.web.fetch import Page

_MAX_HTML = 2 * 2**20
"""Extraction can't be interrupted, so its input is kept small."""
_TEXTUAL = ("json", "xml", "javascript", "yaml", "toml", "octet-stream")


def readable(page: Page, limit: int) -> str:
    """The first `limit` characters, and a marker if there are more. Blocks."""
    kind = page.content_type.partition(";")[0].strip().lower()
    if kind == "application/pdf" or page.body.startswith(b"%PDF-"):
        return pdf.text(page.body, limit)
    body = page.body[:_MAX_HTML]
    declared = httpx.Response(200, headers=[(b"content-type", page.content_type.encode())])
    try:
        text = body.decode(declared.encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise ToolError("The page names a character set that is not for text. Try another source.") from None
    if (kind and not kind.startswith("text/") and not kind.endswith(_TEXTUAL)) or "\0" in text[:4096]:
        raise ToolError(f"The page is {kind[:100] or 'binary'}, not text, HTML or a PDF. Try another source.")
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = _article(text if declared.charset_encoding else body, page.url)
    if not text.strip():
        raise ToolError("The page has no readable text; it may need JavaScript. Try another source.")
    if len(text) > limit or len(page.body) > len(body):
        text = f"{text[:limit]}\n[cut at {min(limit, len(text)):,} characters]"
    return valid(text)


def _article(html: str | bytes, url: str) -> str:
    import trafilatura

    tree = trafilatura.load_html(html)
    if tree is None:
        return ""
    title = " ".join((tree.findtext("head/title") or "").split())
    tree.make_links_absolute(url, handle_failures="discard")
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return f"Title: {title}\n\n{text}" if title and text else text or ""
