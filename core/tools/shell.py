"""`bash`, and the tools for its background jobs."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel, Field

from core.engine.engine import Engine
from core.engine.jobs import LEASE_SECONDS, MAX_RUNNING, key_of
from core.engine.ports import Notice
from core.git.carrying import carry, for_model
from core.host.files.access import locate
from core.host.policy import Command
from core.store.jobs import Job
from core.store.questions import Approval, Need
from core.store.transaction import Tx
from core.tools.tool import Context, NoArguments, Output, Tool, ToolError, tool

_DEFAULT_MS = 120_000
_LONGEST_MS = 600_000
_ABOUT_BASH = "Run a command in the workspace, in a fresh shell."
_ABOUT_SANDBOX = (
    "In its sandbox only the workspace, ~ and /tmp are writable, and they last. It has no keys. An owner is "
    "asked about refused hosts. Later commands reach a job's ports, as in `screenshot http://localhost:3000`."
)
"""This never varies, so that prompt caches keep hitting."""


class _Bash(BaseModel):
    command: str = Field(min_length=1, max_length=100_000)
    description: str = Field("", description="What it does, in a few words")
    timeoutMs: int | None = Field(None, ge=0, description=f"Default {_DEFAULT_MS}, at most {_LONGEST_MS}")
    workdir: str | None = None
    run_in_background: bool | None = Field(None, description="For long work. Its end wakes you")
    network: bool | None = Field(None, description="Any public host, if an owner approves. Not for installs")
    outside_sandbox: bool | None = Field(
        None, description="With the operator's keys and files. An owner is asked each time"
    )


class _Job(BaseModel):
    job_id: int


class _Output(_Job):
    wait: bool | None = None
    timeout_ms: int | None = Field(None, ge=0)


def shell_tools(engine: Engine, *, sandboxed: bool) -> list[Tool]:
    shell = _Shell(engine)
    return [
        tool(
            "bash",
            f"{_ABOUT_BASH} {_ABOUT_SANDBOX}" if sandboxed else _ABOUT_BASH,
            _Bash,
            shell.bash,
            timeout=None,
        ),
        tool("job_list", "List background jobs.", NoArguments, shell.list_jobs, read_only=True),
        tool(
            "job_output",
            "Read a job's new output, or wait for its end.",
            _Output,
            shell.output,
            read_only=True,
            timeout=None,
        ),
        tool("job_kill", "Stop a background job.", _Job, shell.kill, repeatable=True, changes_files=False),
    ]


class _Shell:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def bash(self, arguments: _Bash, context: Context) -> str | Output:
        engine = self._engine
        description = " ".join((arguments.description.strip() or arguments.command).split())[:200]
        if arguments.run_in_background:
            job = await self._start_job(arguments, description, context)
            return f"Started job {job}. You will be told when it ends."
        seconds = _seconds(arguments.timeoutMs)
        if not (process := engine.jobs.rejoined(context)):
            command = await self._approved(arguments, description, context, _LONGEST_MS / 1000)
            process = await context.workspace.start(key_of(context), command)
        code = await engine.jobs.foreground(context, description, process, seconds)
        late = f"[Timed out after {seconds:g} s, and was ended. Use run_in_background for long work.]"
        ending = late if code is None else f"[exit code {code}]"
        news = "" if process.carried else await self._carry(context)
        return Output(f"{process.output.read()[0]}\n{news}{ending}".lstrip("\n"), failed=code != 0)

    async def _carry(self, context: Context, *, settle: bool = False) -> str:
        """Carries commits to the operator's repository. The chat and the model hear of what stayed behind."""
        news = await carry(context.workspace, settle=settle)

        def tell(tx: Tx) -> None:
            conversation, turn = context.current(tx)
            for each in news:
                notice = Notice(f"git_{each.kind}", {"subject": each.subject, "branch": each.branch})
                self._engine.listener.noticed(tx, conversation, turn.origin.language, notice)

        if news:
            await self._engine.store.run(tell)
        return for_model(news)

    async def list_jobs(self, _: NoArguments, context: Context) -> str:
        return (
            "\n".join(map(_headline, await self._engine.store.run(partial(self._jobs, context))))
            or "No jobs."
        )

    async def output(self, arguments: _Output, context: Context) -> str:
        find = partial(self._job, context, arguments.job_id)
        job = await self._engine.store.run(find)
        if arguments.wait:
            await self._engine.jobs.wait(job.id, context.conversation, _seconds(arguments.timeout_ms))
            job = await self._engine.store.run(find)
        return f"{_headline(job)}\n{self._engine.jobs.read(job, context.conversation) or '(no new output)'}"

    async def kill(self, arguments: _Job, context: Context) -> str:
        def kill(tx: Tx) -> str:
            conversation, turn = context.current(tx)
            job = self._job(context, arguments.job_id, tx)
            if self._engine.policy.outranks(tx, conversation, job.actor, turn.actor):
                raise ToolError(f"job {job.id} was started by someone with more rights. Ask them to end it.")
            self._engine.jobs.kill(tx, job)
            return _headline(tx.jobs[job.id])

        return await self._engine.store.run(kill)

    async def _start_job(self, arguments: _Bash, description: str, context: Context) -> int:
        engine, key, check_room = self._engine, key_of(context), partial(self._check_room, context)
        if earlier := await engine.store.read(lambda tx: tx.jobs.with_key(context.conversation, key)):
            return earlier.id  # A restart has repeated the call.
        await engine.store.run(check_room)
        command = await self._approved(arguments, description, context, LEASE_SECONDS)
        # Parallel calls all pass the first check.
        return await engine.jobs.start(
            context, description, check_room, partial(context.workspace.start, key, command)
        )

    async def _approved(self, arguments: _Bash, description: str, context: Context, lease: float) -> Command:
        """Returns the command as it may run, once an owner has approved whatever needs that."""
        workspace = context.workspace
        command = Command(arguments.command, arguments.workdir or ".", network=workspace.network, lease=lease)
        need: Need
        if arguments.outside_sandbox:
            need, command = "outside", replace(command, where="outside")
        elif await workspace.problem():
            need, command = "unsandboxed", replace(command, where="bare")
        elif arguments.network and not command.network.public:
            need, command = "network", replace(command, network=replace(command.network, public=True))
        else:
            return command
        folder = await workspace.call(locate, arguments.workdir) if arguments.workdir else workspace.path
        async with context.pause():
            await self._engine.approvals.require(
                context, Approval(need, command.text, str(folder)), description
            )
        if need == "outside":
            await self._carry(context, settle=True)
        return replace(command, folder=str(folder))

    def _check_room(self, context: Context, tx: Tx) -> None:
        if sum(job.state == "running" for job in self._jobs(context, tx)) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} jobs are running, which is the limit. Wait for one, or kill one.")

    def _jobs(self, context: Context, tx: Tx) -> list[Job]:
        return self._engine.jobs.seen_from(tx, context.current(tx)[0])

    def _job(self, context: Context, job_id: int, tx: Tx) -> Job:
        for job in self._jobs(context, tx):
            if job.id == job_id:
                return job
        raise ToolError(f"there is no job {job_id} in this conversation. See job_list.")


def _seconds(milliseconds: int | None) -> float:
    return min(milliseconds or _DEFAULT_MS, _LONGEST_MS) / 1000


def _headline(job: Job) -> str:
    code = f", exit code {job.exit_code}" if job.state == "finished" else ""
    return f"Job {job.id} ({job.description}): {job.state}{code}"
