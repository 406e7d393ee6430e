"""The ``bovw`` command, made from what the tasks declare. Help imports nothing heavy."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING
from typing import Any, NoReturn

import click

import bovw
from bovw.app import terminal
from bovw.app.base import LearningTask, LongTask, Task
from bovw.app.launch import prepare, task_class, task_names
from bovw.app.options import Option, argument, option, options_of
lazy from bovw._native.jit import byte_path

_INTERRUPTED = 130
_NUMBERS = {"N": int, "X": float}
_SET = Option("--set KEY=VALUE...", "Change any YAML setting; dots reach into parts.")


class _Run(LearningTask, LongTask):
    """Run any other command wholly from a YAML file."""

    config: str = argument("CONFIG.yaml", "A file that names a task.")
    report: str | None = option("--report FILE.html", "Write a page with pictures.")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*task_names(), "run"])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        owner = _Run if cmd_name == "run" else task_class(cmd_name)
        if owner is None:
            raise click.NoSuchCommand(cmd_name, possibilities=self.list_commands(ctx), ctx=ctx)
        return _command(cmd_name, owner)


@click.command(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--version", is_flag=True, help="Show the version and the code path in use.")
@click.pass_context
def _bovw(context: click.Context, /, version: bool) -> None:
    """Classify, search and segment images, and cluster tables. Start with 'bovw demo'."""
    if version:
        print(f"bovw {bovw.__version__} (byte distances: {byte_path()})")
        context.exit()
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command, and exit. A user's mistake gets one line and no traceback."""
    terminal.use_lenient_streams()
    try:
        status = _bovw.main(arguments, prog_name="bovw", standalone_mode=False)
    except click.UsageError as error:
        message = error.format_message()
        message += "" if message.endswith((".", "?", "?)")) else "."
        terminal.complain(f"{message} See '{getattr(error.ctx, 'command_path', 'bovw')} --help'.")
        status = 2
    except click.Abort as error:
        if not isinstance(error.__cause__, KeyboardInterrupt):  # Click takes EOFError for one
            raise
        print("Stopped. The same command takes up any work that it had saved.", file=sys.stderr)
        status = _INTERRUPTED
    except (bovw.BovwError, OSError) as error:
        terminal.complain(str(error))
        status = 1
    except MemoryError:
        terminal.complain("out of memory; use fewer images, rows or words, or a smaller pyramid")
        status = 1
    sys.exit(status or 0)


def _command(name: str, owner: type[Task]) -> click.Command:
    def execute(config: str | None, assignments: Sequence[str], **values: Any) -> None:
        flags: dict[str, Any] = {}
        for key, value in values.items():
            if value is not None and value is not False and value != ():
                part, _, inner = key.partition("__")
                flags[part] = flags.get(part, {}) | {inner: value} if inner else value
        with terminal.showing_warnings():
            with _importing():
                task = prepare(None if owner is _Run else name, config, assignments, flags)
            with terminal.showing_progress(enabled=not task.quiet):
                outcome = task.perform()
        terminal.show(outcome, as_json=task.json)
        if task.skipped:
            count = f"{len(task.skipped):,} unreadable file(s)"
            terminal.warn(f"skipped {count}; --strict stops instead")

    declared = options_of(owner)
    common = {key: declared.pop(key) for key in options_of(Task)}
    declared.setdefault("config", _config_option([*owner.presets, *owner.own_presets]))
    parameters = [
        _parameter(key, each, is_hidden=key in owner.unused)
        for key, each in (declared | {"assignments": _SET} | common).items()
        if each.usage
    ]
    return click.Command(name, callback=execute, params=parameters, help=owner.__doc__)


def _config_option(presets: Sequence[str]) -> Option:
    if not presets:
        return Option("-c --config FILE", "A YAML file of settings.")
    return Option(
        "-c --config --preset FILE|PRESET", f"A YAML file, or a preset: {', '.join(presets)}."
    )


def _parameter(name: str, declared: Option, *, is_hidden: bool) -> click.Parameter:
    """A parameter with no default, since YAML may give what the command line leaves out."""
    doc, default = declared.doc.replace("`", ""), declared.default
    metavar, is_many = declared.metavar, declared.metavar.endswith("...")
    if not declared.flags:
        count, is_required = -1 if is_many else 1, name == "config"
        return click.Argument([name], is_required, doc, metavar=metavar, nargs=count)
    if not metavar:
        return click.Option([*declared.flags, name], is_flag=True, help=doc, hidden=is_hidden)
    if default not in (None, MISSING, ()) and not callable(default):
        doc += f"  [default: {default}]"
    return click.Option(
        [*declared.flags, name],
        type=_NUMBERS.get(metavar, str),
        metavar=metavar.removesuffix("..."),
        multiple=is_many,
        help=doc,
        hidden=is_hidden,
    )


@contextmanager
def _importing() -> Iterator[None]:
    """What imports make lives to the end. Collecting among it is a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)  # collecting as often as by default is a tenth of compiling
        gc.enable()
