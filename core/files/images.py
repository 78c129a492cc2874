"""Pictures, made fit to send to a model. These functions block, and run in a worker."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from core.model.types import Image
from core.support.errors import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image as Bitmap

# Pillow knows many more, some of which run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "BMP", "TIFF", "JPEG2000", "ICO")
_PHOTOS = ("JPEG", "MPO", "HEIF", "AVIF")
FILE_BYTES = 50_000_000
_PIXELS = 60_000_000
_SIDE = 1568
_BYTES = 400_000


@dataclass(frozen=True, slots=True)
class Picture:
    image: Image
    frames: int
    """How many frames or pages the file has. The image shows one of them."""


def prepare(source: bytes | Path) -> Picture:
    """Makes a picture upright, without metadata, and small enough to travel with every later request."""
    bitmap, kind, frames = _decode(io.BytesIO(source) if isinstance(source, bytes) else source)
    # PNG keeps a screenshot's text sharp.
    if kind not in _PHOTOS and len(encoded := _encode(bitmap, "PNG")) <= _BYTES:
        return Picture(Image("image/png", base64.b64encode(encoded).decode()), frames)
    while len(encoded := _encode(bitmap, "JPEG")) > _BYTES:
        bitmap.thumbnail((max(bitmap.size) * 3 // 4,) * 2)
    return Picture(Image("image/jpeg", base64.b64encode(encoded).decode()), frames)


def _decode(file: io.BytesIO | Path) -> tuple["Bitmap", str | None, int]:
    from pi_heif import register_heif_opener  # type: ignore[import-untyped]
    from PIL import Image as pillow
    from PIL import ImageOps

    register_heif_opener()
    pillow.MAX_IMAGE_PIXELS = None  # Pillow would refuse a 200-megapixel JPEG, which is cheap to decode.
    try:
        with pillow.open(file, formats=_FORMATS) as source:
            source.draft(None, (_SIDE, _SIDE))  # A JPEG can be decoded at a fraction of its size.
            if source.width * source.height > _PIXELS:
                raise pillow.DecompressionBombError
            # A phone's JPEG may carry a depth or brightness map, which is no second picture.
            frames = 1 if source.format == "MPO" else getattr(source, "n_frames", 1)
            ImageOps.exif_transpose(source, in_place=True)
            return _flattened(source), source.format, frames
    except pillow.DecompressionBombError:
        raise ToolError(f"The image has over {_PIXELS:,} pixels. Use a smaller one.") from None
    except MemoryError:
        raise
    except Exception:  # Decoders raise all kinds on damaged input.
        raise ToolError(
            f"The image is damaged, or is not one of: {', '.join(_FORMATS)}. Use a copy saved as PNG or JPEG."
        ) from None


def _flattened(source: "Bitmap") -> "Bitmap":
    """Returns the picture scaled down, in 8-bit RGB, on white."""
    from PIL import Image as pillow

    if source.mode.startswith(("I", "F")):  # Converting these would clip all but the darkest grey to white.
        source = source.convert("F")
        scale = 255 / max(cast(float, source.getextrema()[1]), 1)
        source = source.point(lambda value: value * scale).convert("L")
    if source.mode not in ("RGB", "RGBA", "L") or "transparency" in source.info:
        source = source.convert("RGBA")
    source.thumbnail((_SIDE, _SIDE))
    page = pillow.new("RGB", source.size, "white")
    page.paste(source, mask=source if source.mode == "RGBA" else None)
    return page


def _encode(bitmap: "Bitmap", kind: str) -> bytes:
    buffer = io.BytesIO()
    bitmap.save(buffer, kind, quality=85)
    return buffer.getvalue()
