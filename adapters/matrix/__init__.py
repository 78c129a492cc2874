"""Matrix, over its client-server API, with matrix-nio's end-to-end encryption."""
