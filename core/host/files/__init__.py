"""The operations on a workspace's files."""
