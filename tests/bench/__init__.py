"""The benchmark: `make bench`. docs/performance.md describes its method."""
