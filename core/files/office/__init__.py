"""Office files as Markdown. anydoc converts them, once what it would skip has been made plain text."""
