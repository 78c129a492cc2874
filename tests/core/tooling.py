"""Files for the tests of the file, search and web tools."""

import io
import zipfile
from pathlib import Path

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def sample(name):
    """LibreOffice 7.4 saved the documents, msoffcrypto-tool locked one, and libheif wrote the picture."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/samples.zip") as samples:
        return samples.read(name)


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def make_pdf(*texts, password=None):
    writer = PdfWriter()
    for text in texts:
        page = writer.add_blank_page(200, 200)
        font = DictionaryObject({NameObject("/BaseFont"): NameObject("/Helvetica")})
        font[NameObject("/Subtype")] = NameObject("/Type1")
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()
