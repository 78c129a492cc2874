"""Writes a pptx file's slide numbers, comments and footers into its slides, and labels speaker notes."""

from lxml import etree

from core.files.office.package import Element, Package, child, comment, reference, words

_DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"


def reveal(package: Package) -> None:
    main = package.main
    parts = package.targets(main)
    authors = {
        each.get("id"): each.get("name")
        for part in (*package.related(main, "commentAuthors"), *package.related(main, "authors"))
        for each in part
    }
    for number, entry in enumerate(package.tree(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        slide = package.tree(name := parts[reference(entry)])
        shapes = slide.find(".//{*}spTree")
        for holder in list(shapes.iter("{*}ph")):
            if holder.get("type") in ("ftr", "dt", "hdr"):
                holder.getparent().remove(holder)
        hidden = ", hidden" if slide.get("show") in ("0", "false") else ""
        shapes.insert(0, _box(shapes, f"(slide {number}{hidden})"))
        for part in package.related(name, "comments"):
            for each in part.iter("{*}cm", "{*}reply"):
                text = " ".join(words(body) for body in each.iterchildren("{*}text", "{*}txBody"))
                _box(shapes, f"({comment(authors.get(each.get('authorId')), text)})")
        for notes in package.related(name, "notesSlide"):
            for shape in notes.iter("{*}sp"):
                if shape.find(".//{*}ph[@type='body']") is not None and words(shape):
                    first = next(shape.iter("{*}t"))
                    first.text = f"Speaker notes: {first.text or ''}"


def _box(shapes: Element, text: str) -> Element:
    shape = child(shapes, "sp")
    paragraph = etree.SubElement(child(shape, "txBody"), etree.QName(_DRAWING, "p"))
    child(child(paragraph, "r"), "t", text)
    return shape
