"""`todo_write`: the plan that a person sees while a turn runs."""

from pydantic import BaseModel, Field

from core.engine.engine import Engine
from core.store.plans import Todo
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, tool


class _Todos(BaseModel):
    todos: list[Todo] = Field(max_length=50)


def todo_tool(engine: Engine) -> Tool:
    async def write(arguments: _Todos, context: Context) -> str:
        def plan(tx: Tx) -> None:
            engine.listener.planned(tx, *context.current(tx), arguments.todos)

        await engine.store.run(plan)
        done = sum(todo.status == "completed" for todo in arguments.todos)
        return f"Plan noted: {done} of {len(arguments.todos)} done."

    description = "Show the user your plan for a long task. Send the whole list at each change."
    return tool(
        "todo_write", description, _Todos, write, repeatable=True, changes_files=False, main_only=True
    )
