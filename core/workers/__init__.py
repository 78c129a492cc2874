"""Processes that do the work whose cost depends on users' files."""
