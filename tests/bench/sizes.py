"""With BENCH_TINY set, each measure takes small sizes. That shows that it runs; its figures mean nothing."""

import os

TINY = bool(os.environ.get("BENCH_TINY"))


def sized(full, tiny):
    return tiny if TINY else full
