"""Apart from the rest of the store, so that the command line can catch this without loading it."""


class StoreError(Exception):
    """The database can't be used. The text names the cause and the next step."""
