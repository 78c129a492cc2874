"""Finding files and lines. All of it blocks, and runs in a worker."""
