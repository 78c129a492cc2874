from collections import OrderedDict
from typing import TypeVar

_Value = TypeVar("_Value")


class Recent(OrderedDict[str, _Value]):
    """This dictionary keeps only its newest entries."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: str, value: _Value) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
