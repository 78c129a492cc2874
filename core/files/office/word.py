"""Writes a docx file's comments, tracked changes, headers and footers into its text."""

from lxml import etree

from core.files.office.package import Element, Package, attribute, child, comment, words

_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}


def reveal(package: Package) -> list[str]:
    """Writes comments and tracked changes into the text, and returns the lines that follow it."""
    main = package.main
    comments = {
        attribute(each, "id"): comment(attribute(each, "author"), words(each))
        for part in package.related(main, "comments")
        for each in part.iter("{*}comment")
    }
    for part in (package.tree(main), *package.related(main, "footnotes"), *package.related(main, "endnotes")):
        for change in list(part.iter(*(f"{{*}}{name}" for name in _CHANGES))):
            _show_change(change)
        for mark in list(part.iter("{*}commentReference")):
            if said := comments.pop(attribute(mark, "id"), ""):
                mark.addnext(_text(mark.getparent(), f" ({said})"))
    margins = (
        f"page {kind}: {text}"
        for kind in ("header", "footer")
        for part in package.related(main, kind)
        if (text := " ".join([words(part), *_watermarks(part)]).strip())
    )
    return [*dict.fromkeys(margins), *comments.values()]


def _watermarks(part: Element) -> list[str]:
    return [each.get("string", "") for each in part.iter("{*}textpath")]


def _show_change(change: Element) -> None:
    if change.find("{*}r") is None:  # It marks a paragraph's end or a row, whose text has marks of its own.
        return
    for each in change.iter("{*}delText"):
        each.tag = etree.QName(etree.QName(each).namespace, "t")
    label, author = _CHANGES[etree.QName(change).localname], attribute(change, "author")
    _text(opening := child(change, "r"), f"({label} by {author}: " if author else f"({label}: ")
    change.insert(0, opening)
    _text(child(change, "r"), ")")
    for each in list(change):
        change.addprevious(each)


def _text(run: Element, text: str) -> Element:
    made = child(run, "t", text)
    made.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return made
