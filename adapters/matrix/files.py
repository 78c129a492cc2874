"""Files, which are encrypted wherever their room is."""

import asyncio
import io
import mimetypes
import re
from pathlib import Path
from typing import Literal

from nio import EncryptionError
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment

from adapters.contract import Attachment, Gone, Rejected
from adapters.matrix.api import TRANSFER_TIMEOUT, Homeserver, Json, field, string
from adapters.matrix.ids import EventId

SIZE_LIMIT = 50 * 2**20
"""This is Synapse's default."""
_FILE_TYPES = ("m.file", "m.image", "m.audio", "m.video")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/heic", "image/heif")
_ANY = "application/octet-stream"


def attachments_of(message: EventId, content: Json) -> tuple[Attachment, ...]:
    """Returns a message's file.

    That is known by its message, because its own description holds the key to it.
    """
    if content.get("msgtype") not in _FILE_TYPES:
        return ()
    name, info = string(content, "filename") or string(content, "body") or "file", field(content, "info")
    kind: Literal["image", "voice", "file"] = "file"
    if "org.matrix.msc3245.voice" in content:
        kind = "voice"
    elif (string(info, "mimetype") or mimetypes.guess_type(name)[0]) in _PICTURES:
        kind = "image"
    size = info.get("size")
    return (Attachment(str(message), name, kind, size if isinstance(size, int) and size >= 0 else None),)


async def download(server: Homeserver, content: Json, target: Path, limit: int) -> None:
    sealed = field(content, "file")
    if not (address := re.fullmatch(r"mxc://(\w[\w.:-]*)/([\w-]+)", string(sealed or content, "url"))):
        raise Gone("the message no longer holds a file")
    data = bytearray()
    path = ("client", "v1", "media", "download", *address.groups())
    async with server.request("GET", *path, timeout=TRANSFER_TIMEOUT) as response:
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > limit:
                raise Rejected(f"the file is longer than {limit:,} bytes")
    await asyncio.to_thread(_save, bytes(data), sealed, target)


def _save(data: bytes, sealed: Json, target: Path) -> None:
    if sealed:
        key, digest = string(field(sealed, "key"), "k"), string(field(sealed, "hashes"), "sha256")
        try:
            data = decrypt_attachment(data, key, digest, string(sealed, "iv"))
        except (EncryptionError, ValueError):
            raise Rejected("the file can't be decrypted") from None
    target.write_bytes(data)


async def upload(server: Homeserver, file: Path, *, encrypt: bool, photo: bool) -> Json:
    """Uploads a file, and returns the fields that make a message the file's."""
    try:
        data = await asyncio.to_thread(file.read_bytes)
    except OSError as error:
        raise Rejected(f"can't read {file.name}: {error.strerror}") from None
    mimetype, sealed = mimetypes.guess_type(file.name)[0] or _ANY, None
    if encrypt:
        data, sealed = await asyncio.to_thread(encrypt_attachment, data)
    headers = {"Content-Type": _ANY if encrypt else mimetype}
    stored = await server.call(
        "POST", "media", "v3", "upload", data=io.BytesIO(data), headers=headers, timeout=TRANSFER_TIMEOUT
    )
    where = {"url": stored["content_uri"]}
    return {
        "msgtype": "m.image" if photo else "m.file",
        "filename": file.name,
        "info": {"mimetype": mimetype, "size": len(data)},
        **({"file": sealed | where} if sealed else where),
    }
