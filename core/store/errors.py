"""This lies apart from the store, so that the command line can catch the error without loading that."""


class StoreError(Exception):
    """The database can't be used. The text names the cause and the next step."""
