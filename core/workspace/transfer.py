"""Takes a file out of a workspace in parts, so that none is in memory whole."""

from collections.abc import AsyncIterator

from core.host.files.uploads import PART_BYTES, FilePart, Kept, read_part
from core.host.policy import UPLOADS
from core.support.errors import ToolError
from core.workspace.protocols import Workspace


async def download(workspace: Workspace, path: str, limit: int) -> tuple[FilePart, AsyncIterator[bytes]]:
    """Returns the first part, which has the file's name and size, and all of its bytes."""
    first = await workspace.call(read_part, path, 0)
    if first.size > limit:
        raise ToolError(f"{path} has {first.size:,} bytes, over the limit of {limit:,}. Use a smaller file.")

    async def pieces() -> AsyncIterator[bytes]:
        part, done = first, 0
        while done < first.size:
            part = await workspace.call(read_part, path, done) if done else first
            if part.inode != first.inode or len(part.data) < min(PART_BYTES, first.size - done):
                raise ToolError(f"{path} changed while it was being copied. Try again.")
            yield part.data[: first.size - done]
            done += len(part.data)

    return first, pieces()


async def whereabouts(workspace: Workspace, kept: Kept, *, mounted: bool = True) -> str:
    """Tells a model where an upload is. `mounted` is False if a sandbox that began without it still runs."""
    folder = "$UPLOADS" if await workspace.problem() else UPLOADS if kept.displaced or not mounted else ""
    return f"uploads/{kept.name}" + (f" (for commands, {folder}/{kept.name})" if folder else "")
