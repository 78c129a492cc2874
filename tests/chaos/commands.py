"""Jobs and commands that go on through a kill: each runs once, and its end is told once, with all its output.

A command prints its tag, waits for some of the gateway's lives to end, and then prints whether they did.
"""

import re
import shlex
from collections import Counter

from tests.hosts import records

CALM = "1000"
"""The lives are numbered, and a calm one comes after any other."""
_NOT_ASIDE = "conversation NOT IN (SELECT id FROM conversations WHERE kind = 'side')"
"""A side chat is shown what its main conversation was told, which wakes nobody."""
_TOLD = f"SELECT body FROM events WHERE {_NOT_ASIDE} UNION ALL SELECT told FROM inputs WHERE {_NOT_ASIDE}"
_JOBS = "SELECT id, description, state, exit_code, output FROM jobs WHERE description GLOB 'e*x'"


def lasting(story, message, chance):
    """Returns the arguments of `bash`. Only the command names the message, as each call must do once."""
    tag, job = story.tag("e"), message.deed == "job"
    story.commands[tag], lives = message, chance.randint(1, 4) if job else 1
    # Another machine may lack the file, and its commands then end at once.
    command = f"""life() {{ cat {shlex.quote(str(story.life))} 2>&- || echo {CALM}; }}
        born=$(life); fate=stayed; echo {tag} began; echo {tag} >> {message.tag}.tally
        while [ "$born" != {CALM} ] && [ $SECONDS -lt 60 ]; do
            now=$(life); [ "${{now:-0}}" -ge $((born + {lives})) ] && fate=outlived && break
            sleep .2
        done
        echo {tag} $fate"""
    return {"command": command, "description": tag, "timeoutMs": 600_000, "run_in_background": job}


def begun(data):
    return " ".join(file.read_text() for file in data.glob("workspaces/*/*.tally")).split()


class CommandPromises:
    def __init__(self, model, stored, data, was_stopped):
        self._was_stopped = was_stopped
        self._model, self._stored, self._data = model, stored, data

    def broken(self):
        told = "\n".join(body for (body,) in self._stored(_TOLD))
        for number, tag, state, code, output in self._stored(_JOBS):
            if state == "killed" and self._was_stopped(tag):
                continue  # `/stop` is meant to end it.
            if (state, code) != ("finished", 0):
                yield f"cut off: the job {tag} is {state}, with exit code {code}"
            elif not _is_whole(tag, output):
                yield f"cut: the job {tag} has the output {output!r}"
            elif (times := told.count(f"[Job {number} ({tag}) ended")) != 1:
                yield f"miswoken: the agent was told {times} times that the job {tag} ended"
        ran = begun(self._data)
        for tag, result in self._results():
            if tag in ran and re.search("Outcome unknown|outcome is unknown", result):
                yield f"not rejoined: {tag} had begun, and its result is {result!r}"
            elif "[exit code" in result and not _is_whole(tag, result.removesuffix("\n[exit code 0]")):
                yield f"cut: the command {tag} has the result {result!r}"
        if left := records(self._data):
            yield f"orphaned: the commands {left} still have records"

    def outcomes(self):
        jobs = sum("outlived" in output for *_, output in self._stored(_JOBS))
        commands = sum("outlived" in result for _, result in self._results())
        return Counter({"jobs that outlived a gateway": jobs, "commands that were rejoined": commands})

    def _results(self):
        """Returns each command's tag with what the model was given as its result."""
        found = set()
        for request in self._model.requests:
            tags = {}
            for message in request.messages:
                for call in message.get("tool_calls") or ():
                    tags[call["id"]] = re.search(r"echo (e\d+x) began", call["function"]["arguments"])
                if tag := tags.get(message.get("tool_call_id")):
                    found.add((tag[1], str(message["content"])))
        return found


def _is_whole(tag, output):
    return re.fullmatch(f"{tag} began\n{tag} (stayed|outlived)\n", output)
