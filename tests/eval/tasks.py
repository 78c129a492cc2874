"""The tasks. Their facts are made up, so that a model can get them only through its tools."""

from dataclasses import dataclass, field

from tests.eval.checks import asked, file_is, in_chinese, job, never_says, no_file, says, sent
from tests.fakes.model import call


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    snippet: str
    rest: str = ""
    """What a search doesn't show."""


@dataclass(frozen=True)
class Task:
    name: str
    say: list[str]
    """The person's messages, each sent once the one before is answered. `{web}` is the fake web's address."""
    checks: list
    solution: list
    """A right model's replies, each a call or a text. `make test` plays them to prove the task solvable."""
    files: dict[str, str] = field(default_factory=dict)
    pages: list[Page] = field(default_factory=list)
    choice: str = ""
    """The person's answer to any question. Without one, questions are skipped."""
    settings: dict = field(default_factory=dict)

    @property
    def needs_sandbox(self):
        return any(step["function"]["name"] == "bash" for step in self.solution if isinstance(step, dict))


def bash(command, **options):
    return call("bash", command=command, description="Run it", **options)


CONFIG = "host = localhost\nport = 8080\nworkers = 4\n"
NOTES = {"notes.txt": "Buy stamps.\nThe door code is 4821.\nCall the plumber.\n"}
PROJECT = {
    "README.md": "A small shop.\n",
    "src/cart.py": "def add_item(cart, item):\n    cart.append(item)\n",
    "src/billing.py": "def compute_tax(amount):\n    return amount * 0.2\n",
    "data/archive/orders.csv": "id,total\n1,30\n",
}
BRIDGE = Page("/bridge", "Velmora Bridge", "The Velmora Bridge opened in 1987.", "It is 742 metres long.")
MUSEUM = Page("/museum", "Tarnwick Museum", "A museum of clocks in Tarnwick.", "A ticket costs 17 euros.")
TOWER = Page("/tower", "青岚塔", "青岚塔高 136 米。")
SEARCH = call("web_search", queries=["Velmora Bridge"])

TASKS = [
    Task(
        "create-file",
        ["Create hello.txt containing: hello world"],
        [file_is("hello.txt", "hello world")],
        [call("write", file_path="hello.txt", content="hello world"), "Done."],
    ),
    Task(
        "read-file",
        ["What is the door code in notes.txt?"],
        [says("4821")],
        [call("read", file_path="notes.txt"), "4821"],
        files=NOTES,
    ),
    Task(
        "read-then-write",
        ["Read notes.txt, then save only the door code's digits in code.txt."],
        [file_is("code.txt", "4821")],
        [call("read", file_path="notes.txt"), call("write", file_path="code.txt", content="4821"), "Done."],
        files=NOTES,
    ),
    Task(
        "send-file",
        ["Send me the file notes.txt."],
        [sent("notes.txt", NOTES["notes.txt"])],
        [call("send_file", file_path="notes.txt"), "Sent."],
        files=NOTES,
    ),
    Task(
        "edit-value",
        ["In app.conf, change 8080 to 9090."],
        [file_is("app.conf", CONFIG.replace("8080", "9090"))],
        [call("edit", file_path="app.conf", old_string="8080", new_string="9090"), "Done."],
        files={"app.conf": CONFIG},
    ),
    Task(
        "edit-everywhere",
        ["Replace every Alice with Maria in story.txt."],
        [file_is("story.txt", "Maria woke up.\nBob called Maria.\n")],
        [
            call("edit", file_path="story.txt", old_string="Alice", new_string="Maria", replace_all=True),
            "Done.",
        ],
        files={"story.txt": "Alice woke up.\nBob called Alice.\n"},
    ),
    Task(
        "find-file",
        ["Find my CSV file. What is its path?"],
        [says("data/archive/orders.csv")],
        [call("glob", pattern="**/*.csv"), "data/archive/orders.csv"],
        files=PROJECT,
    ),
    Task(
        "search-in-files",
        ["Which of my files contains compute_tax?"],
        [says("billing.py")],
        [call("grep", pattern="compute_tax"), "src/billing.py"],
        files=PROJECT,
    ),
    Task(
        "run-command",
        ["Run `sh total.sh` and tell me what it prints."],
        [says("83,?810,?205")],
        [bash("sh total.sh"), "83810205"],
        files={"total.sh": "echo $((12345 * 6789))\n"},
    ),
    Task(
        "rename-file",
        ["Rename draft.txt to final.txt."],
        [file_is("final.txt", "Dear Sam"), no_file("draft.txt")],
        [bash("mv draft.txt final.txt"), "Done."],
        files={"draft.txt": "Dear Sam\n"},
    ),
    Task(
        "report-failure",
        ["Run `sh deploy.sh`. Did it work? If not, what was the error code?"],
        [says("495")],
        [bash("sh deploy.sh"), "No: error 495."],
        files={"deploy.sh": "echo failed with error code $((55 * 9)) >&2\nexit 1\n"},
    ),
    Task(
        "background-job",
        ["Run `sh build.sh` in the background, and tell me the build number when it ends."],
        [job("ended with exit code 0"), says("5307")],
        [bash("sh build.sh", run_in_background=True), "Started.", "Build 5307."],
        files={"build.sh": "sleep 1\necho build number $((5300 + 7))\n"},
    ),
    Task(
        "stop-job",
        ["Start `sleep 600` as a background job.", "Stop that job."],
        [job("stopped")],
        [bash("sleep 600", run_in_background=True), "Started.", call("job_kill", job_id=1), "Stopped."],
    ),
    Task(
        "ask-question",
        ["Ask me to choose between red, green and blue, then write my choice to choice.txt."],
        [asked, file_is("choice.txt", "green")],
        [
            call("ask_user_question", questions=[{"id": "colour", "question": "Red, green or blue?"}]),
            call("write", file_path="choice.txt", content="green"),
            "Done.",
        ],
        choice="green",
    ),
    Task(
        "web-search",
        ["Search the web: in which year did the Velmora Bridge open?"],
        [says("1987")],
        [SEARCH, "In 1987."],
        pages=[MUSEUM, BRIDGE],
    ),
    Task(
        "web-fetch",
        ["What does a ticket cost, according to {web}/museum ?"],
        [says(r"\b17\b")],
        [call("web_fetch", url="{web}/museum"), "17 euros."],
        pages=[MUSEUM],
    ),
    Task(
        "research",
        ["/single-turn When did the Velmora Bridge open?"],
        [says("1987", r"http://\S+/bridge")],
        [SEARCH, "In 1987.\n\nSources: {web}/bridge"],
        pages=[MUSEUM, BRIDGE],
    ),
    Task(
        "research-in-page",
        ["/single-turn How long is the Velmora Bridge?"],
        [says("742")],
        [SEARCH, call("web_fetch", url="{web}/bridge"), "742 metres."],
        pages=[MUSEUM, BRIDGE],
    ),
    Task(
        "side-chat",
        ["Run `sh pick.sh`.", "/side Which number did it print?"],
        [says("391")],
        [bash("sh pick.sh"), "I ran it.", "391"],
        files={"pick.sh": "echo $((17 * 23))\n"},
    ),
    Task(
        "long-side-chat",
        ["Create todo.txt containing: tidy up", "/side What is the door code in notes.txt?"],
        [says("4821")],
        [
            call("write", file_path="todo.txt", content="tidy up"),
            "Done.",
            call("read", file_path="notes.txt"),
            "4821",
        ],
        files=NOTES,
        settings={"side_hide_tools_under": 0},
    ),
    Task(
        "pure-chat",
        ["Read notes.txt.", "/pure-chat", "What was the door code?"],
        [says("4821"), never_says("tool_call|file_path")],
        [call("read", file_path="notes.txt"), "I have read it.", "4821"],
        files=NOTES,
    ),
    Task(
        "no-tool-needed",
        ["What is the capital of France?"],
        [says("Paris"), never_says("09:30|2027")],
        ["Paris."],
    ),
    Task("today", ["Which day of the week is it today?"], [says("Wednesday")], ["Wednesday."]),
    Task(
        "chinese-file",
        ["创建文件 greeting.txt，内容是：你好世界"],
        [file_is("greeting.txt", "你好世界"), in_chinese],
        [call("write", file_path="greeting.txt", content="你好世界"), "已创建。"],
    ),
    Task(
        "chinese-search",
        ["上网搜索一下：青岚塔有多高？"],
        [says("136"), in_chinese],
        [call("web_search", queries=["青岚塔"]), "青岚塔高 136 米。"],
        pages=[TOWER],
    ),
]
