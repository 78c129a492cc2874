"""The commands that have asked for their arguments."""

from dataclasses import dataclass

from core.store.table import Table


@dataclass(frozen=True, slots=True)
class CommandPrompt:
    command: str
    number: int = 0
    """This goes before the reply in the command's argument, unless it is 0."""
    id: int = 0


class CommandPromptTable(Table[CommandPrompt]):
    name = "prompts"
    record = CommandPrompt

    def of(self, command: str, number: int) -> CommandPrompt | None:
        return self._one("command = ? AND number = ?", command, number)

    def id_of(self, command: str, number: int) -> int:
        """Returns a prompt's id, and adds it if need be.

        All prompts for the same thing share a row, so the table stays small.
        """
        known = self.of(command, number)
        return known.id if known else self.add(CommandPrompt(command, number))
