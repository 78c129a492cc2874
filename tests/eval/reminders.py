"""Tasks for reminders. They are judged by `/schedules`, so a model's claim to have set one is not enough."""

from tests.eval.checks import says
from tests.eval.tasks import Task
from tests.fakes.model import call

TASKS = [
    Task(
        "reminder",
        ["/timezone Asia/Tokyo", "Remind me tomorrow at 9 in the morning to call the dentist.", "/schedules"],
        [says("Reminder", "dentist", r"Thu 11 Mar, at 09:00 \\?\(Asia/Tokyo")],
        [call("schedule", action="add", at="2027-03-11T09:00", text="Call the dentist"), "I will."],
    ),
]
