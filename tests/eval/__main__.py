"""`make eval`: runs the tasks against the model in the operator's settings."""

import argparse
import asyncio
import sys

from gateway.settings import SettingsError, load
from tests.eval.attempt import attempt
from tests.eval.catalogue import TASKS
from tests.eval.scratch import model_settings
from tests.fakes.web import FakeWeb
from tests.hosts import sandbox_problem


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.eval", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="run those whose names hold this")
    parser.add_argument("--model", help="a name from [models], in place of the default model")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each task (300)")
    parser.add_argument("--verbose", action="store_true", help="show each failed task's conversation")
    options = parser.parse_args(arguments)
    for word in options.tasks:
        if not any(word.lower() in task.name for task in TASKS):
            parser.error(f"no task is named {word}. There are: {', '.join(task.name for task in TASKS)}")
    if not options.timeout > 0:
        parser.error("--timeout should be more than 0")
    try:
        settings = load()
    except SettingsError as error:
        sys.exit(f"The settings need changing:\n{error}")
    models = {name.lower(): model for name, model in settings.named_models().items()}
    if not (model := models.get((options.model or settings.model).lower())):
        parser.error(f"no model is named {options.model}. There are: {', '.join(settings.named_models())}")
    tasks = [task for task in TASKS if any(word.lower() in task.name for word in options.tasks or [""])]
    asyncio.run(_evaluate(tasks, model_settings(settings), model.name, options))


async def _evaluate(tasks, settings, model, options):
    no_sandbox = sandbox_problem()
    print(f"Model: {model}\n\n{'Task':<18}{'Result':<8}{'Steps':>5}{'Tokens':>9}{'Seconds':>9}", flush=True)
    results = []
    for task in tasks:
        if task.needs_sandbox and no_sandbox:
            print(f"{task.name:<18}skipped: {no_sandbox}")
            continue
        async with FakeWeb() as web:
            result = await attempt(
                task, settings, web, model=options.model and model, timeout=options.timeout
            )
        if not result.steps:
            sys.exit(f"The model gave no answer: {result.answer or result.fault}")
        results.append(result)
        _print_row(task.name, "FAIL" if result.fault else "pass", [result], result.fault or "")
        if result.fault and options.verbose:
            print(f"\n{result.transcript}\nLast message: {result.answer}\n")
    _print_row("All", f"{sum(not each.fault for each in results)}/{len(results)}", results)


def _print_row(name, verdict, results, fault=""):
    steps, tokens = sum(each.steps for each in results), sum(each.tokens for each in results)
    seconds = sum(each.seconds for each in results)
    print(f"{name:<18}{verdict:<8}{steps:>5}{tokens:>9,}{seconds:>9.0f}  {fault}".rstrip(), flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
