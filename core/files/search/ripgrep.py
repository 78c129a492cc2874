"""Lets ripgrep rule out the blocks that can't match.

It is given bytes and never a path, since a command might swap a link under it while it walks the workspace.
"""

import shutil
import subprocess
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, islice

from core.files.search.blocks import Block

_BATCH_BYTES = 2**24
_HITS = 400
"""So many lines of output fit in a pipe, so ripgrep never waits to write while it is being written to."""
_OPTIONS = (
    *("--no-config", "--text", "--encoding=none"),
    *("--byte-offset", "--max-columns=1", f"--max-count={_HITS}"),
)


def sifted(blocks: Iterator[Block], expression: str | None) -> Generator[Block, None, None]:
    """The blocks that may match, in order. Without ripgrep or an expression, that is all of them."""
    if expression and (program := shutil.which("rg")):
        for first in blocks:
            yield from _sift_batch(chain([first], blocks), [program, *_OPTIONS, f"--regexp={expression}"])
    else:
        yield from blocks


def _sift_batch(blocks: Iterator[Block], command: list[str]) -> list[Block]:
    try:
        ripgrep = subprocess.Popen(
            command, bufsize=2**17, pipesize=2**19, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
    except OSError:
        return list(islice(blocks, _HITS))
    assert ripgrep.stdin and ripgrep.stdout
    batch: list[Block] = []
    ends = [0]
    try:
        # It stops reading when it has enough hits, or refuses the expression.
        with suppress(BrokenPipeError), ripgrep.stdin as pipe:
            for block in blocks:
                batch.append(block)
                ends.append(ends[-1] + len(block[2]) + 1)
                pipe.write(block[2] + b"\n")
                if ends[-1] > _BATCH_BYTES:
                    break
        hits = [bisect_right(ends, int(line.partition(b":")[0])) - 1 for line in ripgrep.stdout]
        if ripgrep.wait() not in (0, 1):
            return batch
    finally:
        ripgrep.kill()
        ripgrep.wait()
        ripgrep.stdout.close()
    unseen = range(hits[-1], len(batch)) if len(hits) >= _HITS else ()
    return [batch[index] for index in sorted({*hits, *unseen})]
