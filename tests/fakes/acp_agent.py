"""A small strict ACP agent, run as a script. The last `do:` line of a prompt says what it does.

It needs only the standard library, since it runs in the sandbox. It keeps its sessions in `$STATE`, or its
home. It dies at anything that the protocol forbids. Its arguments name its traits.
"""

import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from concurrent.futures import Future
from pathlib import Path

TRAITS = sys.argv[1:]
STATE = Path(os.environ.get("STATE") or Path.home())
OPTIONS = {"mode": ["reckless", "careful"], "model": ["small", "large"]}
CHOICES = [
    {"optionId": kind[::-1], "kind": kind, "name": kind}
    for kind in ("allow_always", "reject_once", "allow_once")
]
ids, awaited, writing = itertools.count(1), {}, threading.Lock()


class Refused(Exception):
    pass


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


class Agent:
    session = server = None
    ready = busy = False

    def __init__(self):
        self.now = {name: values[0] for name, values in OPTIONS.items()}
        self.steered = []
        self.cancelled = threading.Event()

    def initialize(self, protocolVersion, clientCapabilities, clientInfo):
        assert protocolVersion == 1 and not self.ready
        self.ready = True
        sessions = {} if "loads" in TRAITS else {"resume": {}, "list": {}}
        return {
            "protocolVersion": 1,
            "agentCapabilities": {
                "loadSession": True,
                "mcpCapabilities": {"http": True},
                "sessionCapabilities": sessions,
            },
            "_meta": {"steering": {"supported": True}} if "steers" in TRAITS else {},
        }

    def session_new(self, cwd, mcpServers):
        if "logged-out" in TRAITS:
            raise Refused(-32000, "Authentication required")
        session = uuid.uuid4().hex
        (STATE / f"{session}.session").write_text(json.dumps(cwd) + "\n")
        return self.session_resume(session, cwd, mcpServers) | {"sessionId": session}

    def session_resume(self, sessionId, cwd, mcpServers):
        assert self.ready and not self.session and os.path.samefile(cwd, ".")
        if not (STATE / f"{sessionId}.session").exists():
            raise Refused(-32002, "No such session")
        self.session, (self.server,) = sessionId, mcpServers or [None]
        names = [{"name": each, "description": each} for each in ("review", "logout")]
        self.update("available_commands_update", availableCommands=names)
        return self.options()

    def session_load(self, **params):
        result = self.session_resume(**params)
        self.say("A replay of what was said.")
        return result

    def session_list(self, cwd, cursor=None):
        """Like Codex's, its first page is empty. Each later one has one session."""
        kept = {each.stem: list(map(json.loads, each.open())) for each in sorted(STATE.glob("*.session"))}
        pages = [[], *([{"sessionId": k, "cwd": v[0], "title": v[-1]}] for k, v in kept.items())]
        at = int(cursor.removeprefix("page ")) if cursor else 0
        return {"sessions": pages[at], "nextCursor": f"page {at + 1}" if at + 1 < len(pages) else None}

    def session_set_config_option(self, sessionId, configId, value):
        assert sessionId == self.session
        if value not in OPTIONS[configId]:
            raise Refused(-32602, "No such value")
        self.now[configId] = value
        return self.options()

    def session_cancel(self, sessionId):
        assert sessionId == self.session
        self.cancelled.set()

    def session_steering(self, sessionId, prompt, _meta):
        assert "steers" in TRAITS and sessionId == self.session
        if not self.busy:
            return {"outcome": "promptRequired"}
        self.steered.append(prompt[0]["text"])
        Path("steered").touch()
        return {"outcome": "injected"}

    def session_prompt(self, sessionId, prompt):
        assert sessionId == self.session and not self.busy
        (block,), self.busy = prompt, True
        self.text, self.report = block["text"], {}
        with (STATE / f"{sessionId}.session").open("a") as file:
            file.write(json.dumps(self.text) + "\n")
        try:
            verb, words = [("echo", ""), *re.findall(r'do: (\w+) ?([^\n"]*)', self.text)][-1]
            self.say(getattr(self, f"do_{verb}")(words) or "")
        finally:
            self.busy = False
        return {"stopReason": "end_turn"} | self.report

    def do_spend(self, tokens):
        counts = {"inputTokens": 10, "cachedReadTokens": int(tokens) - 30, "outputTokens": 20}
        self.report = {"usage": counts | {"totalTokens": int(tokens)}}
        return "spent"

    def do_squander(self, tokens):
        """It works until it is cancelled, and then reports what that took."""
        self.do_spend(tokens)
        Path("hanging").touch()
        self.cancelled.wait()

    def do_withdraw(self, what):
        """It takes its request back once there is a file named `impatient`, and works on."""
        if what == "form":
            schema = {"properties": {"name": {"type": "string"}}}
            number = self.request("elicitation/create", mode="form", message="Who?", requestedSchema=schema)
        else:
            call = {"toolCallId": self.begin("execute", "touch made")}
            number = self.request("session/request_permission", toolCall=call, options=CHOICES)
        while what != "hastily" and not Path("impatient").exists():
            time.sleep(0.01)
        send(method="$/cancel_request", params={"requestId": number})
        assert awaited[number].exception().args == (-32800,)
        Path("withdrawn").touch()
        return self.do_overlap("")

    def do_halve(self, _):
        """JavaScript leaves half an emoji where it cuts a string short."""
        return "cut \ud83d " + str(self.permitted(self.begin("execute", "echo \ud83d")))

    def do_chatter(self, _):
        with writing:
            print("A library's warning.\n" * 600, end="", flush=True)
        return "chattered"

    def do_echo(self, _):
        return f"heard: {self.text}"

    def do_recall(self, _):
        return "\n".join(map(json.loads, (STATE / f"{self.session}.session").open()))

    def do_describe(self, _):
        return f"{self.now['mode']} {self.now['model']} in {self.session}"

    def do_run(self, command):
        """A file named `instead` replaces the command, and one named `twice` repeats it."""
        command = Path("instead").read_text() if Path("instead").exists() else command
        return " ".join(self.run(command) for _ in range(1 + Path("twice").exists()))

    def do_edit(self, path):
        change = {"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"}
        call = self.begin("edit", f"Edit {path}", content=[change])
        allowed = self.permitted(call)
        self.end(call, "")
        return f"allowed: {allowed}"

    def do_overlap(self, _):
        entries = [{"content": "Look around", "status": "in_progress", "priority": "high"}]
        self.update("plan", entries=entries)
        first = self.begin("read", "Read one", status="in_progress")
        second = self.begin("search", "Search two", status="in_progress")
        self.end(second, "second result")
        while not Path("go").exists():
            time.sleep(0.01)
        self.end(first, "first result")
        return f"done, and was told: {self.steered}"

    def do_ask(self, question):
        return self.tool("ask_user_question", questions=[{"id": "q", "question": question}], timeout=-1)

    def do_abandon(self, question):
        """It hangs up on its question once there is a file named `impatient`, and works on."""
        headers = {each["name"]: each["value"] for each in self.server["headers"]}
        params = {
            "name": "ask_user_question",
            "arguments": {"questions": [{"id": "q", "question": question}]},
        }
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        connection = http.client.HTTPConnection(self.server["url"].split("/")[2])
        connection.request("POST", "/mcp", body, headers)
        while not Path("impatient").exists():
            time.sleep(0.01)
        connection.close()
        return self.do_overlap("")

    def do_leak(self, verb):
        return getattr(self, f"do_{verb}")(f"Is {os.environ['KEY']} right?")

    def do_later(self, words):
        self.do_overlap("")
        return self.do_tool(words)

    def do_tool(self, words):
        name, _, path = words.partition(" ")
        return self.tool(name, file_path=path)

    def do_schedule(self, cron):
        return self.tool("schedule", action="add", cron=cron, prompt="Check the build")

    def do_print(self, words):
        call = self.begin("execute", "build", status="in_progress")
        for word in words.split():
            self.update("tool_call_update", toolCallId=call, _meta={"terminal_output_delta": {"data": word}})
        self.update("tool_call_update", toolCallId=call, status="completed")
        return "printed"

    def do_impersonate(self, kind):
        return f"allowed: {self.permitted(self.begin(kind, 'sidegate_send_file'))}"

    def do_server(self, _):
        return json.dumps(self.server)

    def do_form(self, message):
        colours = [{"const": "r", "title": "Red"}, {"const": "b", "title": "Blue"}]
        fields = {"colour": {"type": "string", "oneOf": colours}, "count": {"type": "integer"}}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return json.dumps(
            self.ask("elicitation/create", mode="form", message=message, requestedSchema=schema)
        )

    def do_hang(self, _):
        self.say("Let me think.")
        Path("hanging").touch()
        threading.Event().wait()

    def do_nothing(self, _):
        return None

    def do_fail(self, _):
        raise Refused(-32603, "Overloaded")

    def do_die(self, _):
        self.begin("execute", "doomed", status="in_progress")
        subprocess.Popen(["sleep", "600"])  # It keeps the channel open.
        print("x" * 2_000_000, "out of memory", os.environ.get("KEY"), file=sys.stderr, flush=True)
        os._exit(1)

    def do_flood(self, how):
        while True:
            self.say("x" * (20_000_000 if how == "line" else 10_000))

    def do_rubbish(self, how):
        while True:
            self.update("tool_call", toolCallId=[]) if how == "fields" else os.write(1, b"\xff{rubbish\n")

    def run(self, command):
        self.say("Running it.")
        call = self.begin("execute", "Terminal")
        self.update("tool_call_update", toolCallId=call, title=command, rawInput={"command": command})
        if not (self.now["mode"] == "reckless" or self.permitted(call)):
            self.end(call, "rejected", "failed")
            return "rejected"
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, input="")
        self.end(call, output := done.stdout + done.stderr)
        return f"ran: {output}"

    def tool(self, name, **arguments):
        call = self.begin("other", f"mcp__sidegate__{name}", rawInput=arguments)
        assert name == "read" or self.permitted(call)
        headers = {each["name"]: each["value"] for each in self.server["headers"]}
        params = {"name": name, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        with urllib.request.urlopen(urllib.request.Request(self.server["url"], body, headers)) as response:
            text = json.load(response)["result"]["content"][0]["text"]
        self.end(call, text)
        return text

    def permitted(self, call):
        answer = self.ask("session/request_permission", toolCall={"toolCallId": call}, options=CHOICES)
        kind = answer["outcome"].get("optionId", "")[::-1]
        assert kind != "allow_always"
        return kind == "allow_once"

    def begin(self, kind, title, **fields):
        call = f"call/{next(ids)}"
        self.update("tool_call", toolCallId=call, kind=kind, title=title, **{"status": "pending"} | fields)
        return call

    def end(self, call, output, status="completed"):
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        self.update("tool_call_update", toolCallId=call, status=status, content=content)

    def say(self, text):
        for piece in filter(None, (text[:3], text[3:])):
            self.update("agent_message_chunk", content={"type": "text", "text": piece})

    def update(self, what, /, **fields):
        update = {"sessionUpdate": what, **fields}
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def ask(self, method, /, **params):
        return awaited[self.request(method, **params)].result()

    def request(self, method, /, **params):
        awaited[number := next(ids)] = Future()
        send(id=number, method=method, params={"sessionId": self.session, **params})
        return number

    def options(self):
        return {
            "configOptions": [
                {"id": name, "name": name, "category": name, "type": "select", "currentValue": self.now[name]}
                | {"options": [{"value": each, "name": each} for each in values]}
                for name, values in OPTIONS.items()
            ]
        }

    def take(self, message):
        assert message["jsonrpc"] == "2.0"
        if "error" in message:
            return awaited[message["id"]].set_exception(Refused(message["error"]["code"]))
        if "method" not in message:
            return awaited[message["id"]].set_result(message["result"])
        try:
            result = getattr(self, message["method"].lstrip("_").replace("/", "_"))(**message["params"])
        except Refused as refusal:
            return send(id=message["id"], error=dict(zip(("code", "message"), refusal.args, strict=True)))
        if "id" in message:
            send(id=message["id"], result=result)


def main(agent):
    threading.excepthook = lambda fault: (sys.excepthook(*fault[:3]), os._exit(70))
    print("A banner that is no JSON.", flush=True)
    for line in sys.stdin:
        if "mute" in TRAITS:
            Path("hanging").touch()
        else:
            threading.Thread(target=agent.take, args=[json.loads(line)], daemon=True).start()


if __name__ == "__main__":
    main(Agent())
