"""What is in a file that a person or a server sent."""

from pathlib import Path

from core.files import documents, images
from core.workers.pool import Workers


async def text_of(workers: Workers, account: str, file: Path, name: str, limit: int) -> str:
    """Returns the first `limit` characters of a text file or document, and a marker if there are more.

    Links are followed, so `file` must not be in a workspace. A `ToolError` calls it by `name`.
    """
    return await workers.run(account, documents.beginning_of_file, file, name, limit)


async def picture_of(workers: Workers, account: str, source: Path | bytes) -> images.Picture:
    """Prepares a picture in a worker, or raises `ToolError`.

    Links are followed, so a path must not be in a workspace.
    """
    return await workers.run(account, images.prepare, source)
