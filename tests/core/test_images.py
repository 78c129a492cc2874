import base64
import io
import random

import pytest
from PIL import Image as pillow

from core.files.received import picture_of
from core.tools.tool import ToolError
from tests.core.tooling import sample


def encoded(picture, kind, **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.fixture
def seen(workers):
    async def seen(data):
        picture = await picture_of(workers, "ann", data)
        return pillow.open(io.BytesIO(base64.b64decode(picture.image.base64)))

    return seen


def near(*colour):
    return pytest.approx(colour, abs=12)


async def test_a_large_image_is_scaled_down(workers, tmp_path):
    pillow.frombytes("RGB", (2000, 1000), random.Random(1).randbytes(6_000_000)).save(tmp_path / "a", "BMP")
    image = (await picture_of(workers, "ann", tmp_path / "a")).image
    assert image.media_type == "image/jpeg"
    assert 50_000 < len(base64.b64decode(image.base64)) <= 400_000


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIC"])
async def test_a_photo_is_turned_upright_once_and_loses_its_metadata(seen, kind):
    photo = pillow.new("RGB", (128, 64), "red")
    photo.paste("blue", (64, 0, 128, 64))
    exif = pillow.Exif()
    exif[0x0112] = 6
    picture = await seen(sample("rotated.heic") if kind == "HEIC" else encoded(photo, kind, exif=exif))
    assert picture.size == (64, 128) and not picture.getexif()
    assert picture.getpixel((32, 20)) == near(255, 0, 0) and picture.getpixel((32, 100)) == near(0, 0, 255)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "options", "shown"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "TIFF", {}, (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("LA", (0, 0), "PNG", {}, (255, 255, 255)),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("P", 0, "GIF", {"transparency": 0}, (255, 255, 255)),
        ("1", 0, "TIFF", {"compression": "group4"}, (0, 0, 0)),
        ("L", 90, "JPEG2000", {}, (90, 90, 90)),
        ("RGB", (0, 200, 0), "ICO", {}, (0, 200, 0)),
    ],
)
async def test_colours_come_out_as_a_viewer_shows_them(seen, mode, colour, kind, options, shown):
    picture = await seen(encoded(pillow.new(mode, (16, 16), colour), kind, **options))
    assert picture.getpixel((0, 0)) == near(*shown)


@pytest.mark.parametrize(
    ("mode", "white", "kind"), [("I;16", 65535, "PNG"), ("I;16B", 4095, "TIFF"), ("F", 1.0, "TIFF")]
)
async def test_deep_greys_are_scaled_and_not_clipped(seen, mode, white, kind):
    scan = pillow.new(mode, (3, 1))
    scan.putpixel((1, 0), type(white)(white / 2))
    scan.putpixel((2, 0), white)
    picture = await seen(encoded(scan, kind))
    assert tuple(picture.getpixel((x, 0))[0] for x in range(3)) == near(0, 127, 255)


@pytest.mark.parametrize(("kind", "told"), [("GIF", True), ("WEBP", True), ("TIFF", True), ("MPO", False)])
async def test_the_model_is_told_of_frames_that_it_does_not_see(call, workspace, kind, told):
    first, *rest = (pillow.new("RGB", (8, 8), colour) for colour in ("red", "green", "blue"))
    first.save(workspace / "a", kind, save_all=True, append_images=rest)
    output = await call("read_image", vision=True, file_path="a")
    assert ("one of its 3 frames" in output.text) == told
    assert pillow.open(io.BytesIO(base64.b64decode(output.images[0].base64))).getpixel((0, 0)) == near(
        255, 0, 0
    )


async def test_a_damaged_image_and_a_bomb_are_refused(seen):
    with pytest.raises(ToolError, match="damaged"):
        await seen(encoded(pillow.linear_gradient("L"), "PNG")[:200])
    with pytest.raises(ToolError, match="pixels"):
        await seen(encoded(pillow.new("1", (8000, 8000)), "PNG"))
