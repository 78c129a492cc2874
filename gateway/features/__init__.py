"""What people do with Sidegate, one folder to a room. Each room's `wire` builds its features and tools.

The four that make Sidegate what it is are `side`, `research`, `pure_chat` and `inbox`.
"""
