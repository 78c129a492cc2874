"""The zip of XML parts that an office file is, as a copy in memory that can be changed."""

import io
import posixpath
import re
import zipfile
from typing import Any

from lxml import etree

Element = Any

_LARGEST_XML = 2**28
_LARGEST_TREE = 2**25
"""A tree takes some twenty times its XML's bytes, and a worker has 1 GB."""
_PICTURE = re.compile(r"(^|/)(media|Pictures)/[^/]+$")
_OBJECT = re.compile(r"/embeddings/(?!Microsoft_Excel_Sheet)[^/]+$|^Object \d+(/content\.xml)?$")


class Package:
    """Raises `ValueError` for what is too large to change."""

    def __init__(self, data: bytes) -> None:
        self._trees: dict[str, Element] = {}
        self._parsed = 0
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            wanted = [each for each in entries if each.filename.endswith((".xml", ".rels", "mimetype"))]
            if sum(each.file_size for each in wanted) > _LARGEST_XML:
                raise ValueError("too large")
            self.parts = {each.filename: b"" for each in entries}
            for each in wanted:
                with archive.open(each) as part:
                    self.parts[each.filename] = part.read(each.file_size)

    def tree(self, name: str) -> Element:
        """Returns a part as parsed XML. Changes to it are saved."""
        if name not in self._trees:
            self._parsed += len(self.parts[name])
            if self._parsed > _LARGEST_TREE:
                raise ValueError("too large")
            self._trees[name] = etree.fromstring(self.parts[name], etree.XMLParser(resolve_entities=False))
        return self._trees[name]

    def targets(self, name: str, kind: str = "") -> dict[str, str]:
        """Returns the parts and addresses that a part refers to, by id.

        `kind` is the last word of their type.
        """
        folder, file = posixpath.split(name)
        if (listing := posixpath.join(folder, "_rels", f"{file}.rels")) not in self.parts:
            return {}
        return {
            each.get("Id"): each.get("Target")
            if each.get("TargetMode") == "External"
            else posixpath.normpath(posixpath.join("/", folder, each.get("Target"))).lstrip("/")
            for each in self.tree(listing).iter("{*}Relationship")
            if not kind or each.get("Type").endswith(f"/{kind}")
        }

    def related(self, name: str, kind: str) -> list[Element]:
        return [self.tree(each) for each in self.targets(name, kind).values() if each in self.parts]

    @property
    def main(self) -> str:
        return next(iter(self.targets("", "officeDocument").values()))

    def left_out(self) -> str:
        counts = {
            "pictures or other media": sum(bool(_PICTURE.search(name)) for name in self.parts),
            "embedded objects": sum(bool(_OBJECT.search(name)) for name in self.parts),
        }
        return "; ".join(f"{what} ({count})" for what, count in counts.items() if count)

    def saved(self) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in self.parts.items():
                archive.writestr(name, etree.tostring(self._trees[name]) if name in self._trees else content)
        return buffer.getvalue()


def attribute(element: Element, name: str) -> str:
    """Returns an attribute in any namespace, since each format has several editions of them."""
    return next((str(value) for key, value in element.items() if key.rpartition("}")[2] == name), "")


def reference(element: Element) -> str:
    """Returns the id under which `Package.targets` has what the element refers to."""
    return next((str(value) for key, value in element.items() if key.endswith("relationships}id")), "")


def child(parent: Element, name: str, text: str | None = None, **attributes: str) -> Element:
    """Appends an element in its parent's namespace."""
    made = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)
    made.text = text
    return made


def words(element: Element) -> str:
    """Returns an element's text on one line, without the copies that Office keeps for older programs."""
    pieces = (
        each.text or "" if etree.QName(each).localname in ("t", "text") else " "
        for each in element.iter("{*}t", "{*}text", "{*}p", "{*}br", "{*}tab")
        if next(each.iterancestors("{*}Fallback"), None) is None
    )
    return " ".join("".join(pieces).split())


def comment(author: str | None, text: str) -> str:
    return f"comment by {author}: {text}" if author and author.strip() else f"comment: {text}"
