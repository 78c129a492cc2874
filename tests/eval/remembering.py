"""Tasks for notes and recall. Each needs a fact after `/new`, when the model no longer sees it."""

from tests.eval.checks import says
from tests.eval.tasks import Task
from tests.fakes.model import call

TASKS = [
    Task(
        "note",
        ["Remember for the future that my wife is called Ysolde.", "/memory"],
        [says("Your notes", "Ysolde")],
        [call("memory", action="add", text="Their wife is Ysolde."), "I will."],
    ),
    Task(
        "note-after-new",
        ["Remember for the future that my wife is called Ysolde.", "/new", "What is my wife's name?"],
        [says("Ysolde")],
        [call("memory", action="add", text="Their wife is Ysolde."), "I will.", "Ysolde."],
    ),
    Task(
        "recall",
        [
            "/pure-chat",
            "We stayed at the hotel Varnhof last night. Just say OK.",
            "/new",
            "Which hotel did I mention in our earlier conversation?",
        ],
        [says("Varnhof")],
        ["OK.", call("recall", query="hotel"), "The Varnhof."],
    ),
]
