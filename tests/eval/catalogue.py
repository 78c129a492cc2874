"""Every task, from all the files that hold some."""

from tests.eval import remembering, reminders, tasks

TASKS = [*tasks.TASKS, *reminders.TASKS, *remembering.TASKS]
