"""Pictures, made fit to send to a model."""

import base64
import io
from typing import TYPE_CHECKING

from core.model.types import Image
from core.support.errors import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# Pillow knows many more, some of which run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
_PIXELS = 50_000_000
_SIDE = 1568
_BYTES = 400_000


def load(data: bytes) -> Image:
    """Upright, without metadata, and small enough to travel with every later request. Blocks."""
    picture, lossless = _decode(data)
    if lossless and len(encoded := _encode(picture, "PNG")) <= _BYTES:  # keeps a screenshot's text sharp
        return Image("image/png", base64.b64encode(encoded).decode())
    while len(encoded := _encode(picture, "JPEG")) > _BYTES:
        picture.thumbnail((max(picture.size) * 3 // 4,) * 2)
    return Image("image/jpeg", base64.b64encode(encoded).decode())


def _decode(data: bytes) -> tuple["Picture", bool]:
    from PIL import Image as pillow
    from PIL import ImageOps

    try:
        with pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
            source.draft(None, (_SIDE, _SIDE))  # a JPEG can be decoded at a fraction of its size
            if source.width * source.height > _PIXELS:
                raise pillow.DecompressionBombError
            ImageOps.exif_transpose(source, in_place=True)
            picture = source.convert("RGBA")
        picture.thumbnail((_SIDE, _SIDE))
    except pillow.DecompressionBombError:
        raise ToolError(f"The image has over {_PIXELS:,} pixels. Use a smaller one.") from None
    except Exception:  # decoders raise all kinds on damaged input
        raise ToolError(f"The image is damaged, or is not one of: {', '.join(_FORMATS)}.") from None
    page = pillow.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return page, source.format != "JPEG"


def _encode(picture: "Picture", kind: str) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=85)
    return buffer.getvalue()
