"""The ``bovw`` command. Nothing heavy is imported until a command runs."""

import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import bovw
from bovw.app.cli import classify, cluster, general, search, segment, vocabulary
from bovw.app.cli.terminal import complain, use_lenient_streams
lazy from bovw._native.jit import byte_path

_INTERRUPTED = 130  # what Typer returns for Ctrl-C

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    general.demo,
    vocabulary.vocab,
    vocabulary.encode,
    classify.train,
    classify.evaluate,
    classify.predict,
    segment.segment,
    search.index,
    search.search,
    search.organize,
    cluster.cluster,
    general.run,
    general.info,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _top_level(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and the code path in use.")
    ] = False,
) -> None:
    """Classify, search and segment images, and cluster tables. Start with 'bovw demo'."""
    if version:
        print(f"bovw {bovw.__version__} (byte distances: {byte_path()})")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command, and exit. A user's mistake gets one line and no traceback."""
    use_lenient_streams()
    try:
        status = app(arguments, prog_name="bovw", standalone_mode=False)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "bovw")
        message = error.format_message()
        message += "" if message.endswith((".", "?", "?)")) else "."
        complain(f"{message} See '{command} --help'.")
        status = 2
    except (bovw.BovwError, OSError) as error:
        complain(str(error))
        status = 1
    except MemoryError:
        complain("out of memory; use fewer images, rows or words, or a smaller pyramid")
        status = 1
    if status == _INTERRUPTED:
        print("Stopped. The same command takes up any work that it had saved.", file=sys.stderr)
    sys.exit(status or 0)
