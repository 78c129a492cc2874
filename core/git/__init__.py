"""Sidegate's own use of git."""
