"""`bash`, and the tools for its background jobs."""

from functools import partial

from pydantic import BaseModel, Field

from core.engine.engine import Engine
from core.engine.jobs import MAX_RUNNING
from core.files.workspace import resolve
from core.shell.process import Process
from core.shell.sandbox import SANDBOX_GUIDE, Sandbox
from core.store.jobs import Job
from core.store.questions import Approval, Need
from core.store.transaction import Tx
from core.tools.tool import Context, NoArguments, Output, Tool, ToolError, tool

_DEFAULT_MS = 120_000
_LONGEST_MS = 600_000
_ABOUT_BASH = "Run a shell command in the workspace. Each call is a fresh shell."


class _Bash(BaseModel):
    command: str = Field(min_length=1, max_length=100_000)
    description: str = Field(description="What it does, in a few words")
    timeoutMs: int | None = Field(None, gt=0, description=f"Default {_DEFAULT_MS}, at most {_LONGEST_MS}")
    workdir: str | None = None
    run_in_background: bool | None = Field(None, description="For long work. Its end wakes you")
    network: bool | None = Field(None, description="Set if it needs the network; an owner may be asked")
    outside_sandbox: bool | None = Field(
        None, description="Run with the operator's keys, as git push needs. An owner is asked each time"
    )


class _Job(BaseModel):
    job_id: int


class _Output(_Job):
    wait: bool | None = None
    timeout_ms: int | None = Field(None, gt=0)


def shell_tools(engine: Engine, sandbox: Sandbox) -> list[Tool]:
    shell = _Shell(engine, sandbox)
    return [
        tool(
            "bash",
            f"{_ABOUT_BASH} {SANDBOX_GUIDE}" if sandbox.enabled else _ABOUT_BASH,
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
        tool("job_kill", "Stop a background job.", _Job, shell.kill, repeatable=True),
    ]


class _Shell:
    def __init__(self, engine: Engine, sandbox: Sandbox) -> None:
        self._engine = engine
        self._sandbox = sandbox

    async def bash(self, arguments: _Bash, context: Context) -> str | Output:
        engine, description = self._engine, " ".join(arguments.description.split())[:200]
        if arguments.run_in_background:
            await engine.store.run(partial(self._check_room, context))
        process = await self._start(arguments, description, context)
        if arguments.run_in_background:
            try:
                job = await engine.store.run(partial(self._adopt, context, description, process))
            except BaseException:
                await process.kill()
                raise
            return f"Started job {job}. You will be told when it ends."
        seconds = _seconds(arguments.timeoutMs)
        code = await engine.jobs.foreground(context, description, process, seconds)
        late = f"[Timed out after {seconds:g} s, and was ended. Use run_in_background for long work.]"
        ending = late if code is None else f"[exit code {code}]"
        return Output(f"{process.output.read()[0]}\n{ending}".lstrip("\n"), failed=code != 0)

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

    async def _start(self, arguments: _Bash, description: str, context: Context) -> Process:
        folder = resolve(context.workspace, arguments.workdir or ".")
        command, sandbox, workspace = arguments.command, self._sandbox, context.workspace

        async def require(need: Need) -> None:
            approval = Approval(need, command, str(folder))
            async with context.pause():
                await self._engine.approvals.require(context, approval, description)

        if arguments.outside_sandbox:
            await require("outside")
            # The folder may have become a link to another while the owner was deciding.
            if resolve(workspace, str(folder)) != folder:
                raise ToolError(f"{folder} has moved since the command was approved, so it was not run.")
            return await sandbox.start_outside(command, workspace=workspace, workdir=folder)
        open_network = await sandbox.allows_network(workspace)
        if await sandbox.problem():
            await require("unsandboxed")
        elif arguments.network and not open_network:
            await require("network")
        return await sandbox.start(
            command,
            workspace=workspace,
            workdir=folder,
            network=open_network or bool(arguments.network),
            owner=context.owner,
            conversation=await self._engine.store.read(partial(_main_conversation, context)),
            background=bool(arguments.run_in_background),
        )

    def _adopt(self, context: Context, description: str, process: Process, tx: Tx) -> int:
        self._check_room(context, tx)  # Parallel calls all pass the first check.
        return self._engine.jobs.adopt(tx, context, description, process)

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


def _main_conversation(context: Context, tx: Tx) -> int:
    """Subagents share its ports, so that one can test the server that another started."""
    return tx.conversations.lineage(context.current(tx)[0])[-1].id


def _seconds(milliseconds: int | None) -> float:
    return min(milliseconds or _DEFAULT_MS, _LONGEST_MS) / 1000


def _headline(job: Job) -> str:
    code = f", exit code {job.exit_code}" if job.state == "finished" else ""
    return f"Job {job.id} ({job.description}): {job.state}{code}"
