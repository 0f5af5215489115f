"""What a command shows: text, progress, JSON, errors and its exit status."""

import json
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from followsuit.errors import ComputationError, ScenarioError

if TYPE_CHECKING:
    from rich.progress import Progress

    from followsuit.cli.output import Output

BAR_AFTER = 0.5
LINE_EVERY = 5.0
"""Seconds. Where standard error is not a terminal, progress is a plain line now and then."""


class Terminal:
    """With `--json`, `data` is printed when the command ends, and all else goes to standard error."""

    def __init__(self, as_json: bool) -> None:
        self.data: dict[str, Any] = {}
        self._stream = sys.stderr if as_json else sys.stdout
        self._since = time.monotonic()
        self._bar: Progress | None = None
        self.outputs: list[Output] = []
        self._held: list[str] | None = None

    def say(self, text: str = "") -> None:
        """Prints one line as it is, without markup or wrapping."""
        if self._held is not None:
            return self._held.append(text)
        self.end_progress()
        print(_printable(text, self._stream.encoding), file=self._stream)

    def hold(self) -> None:
        """Keeps back what is said, which may name files, until the files are in place."""
        self._held = self._held or []

    def finish_files(self, error: BaseException | None) -> None:
        """If one could not be written, the earlier files stay. If there are none, the new ones are kept."""
        held, self._held = self._held or [], None
        unwritten = isinstance(error, OSError) or isinstance(error and error.__cause__, OSError)
        try:
            if not (unwritten and any(output.replaces for output in self.outputs)):
                for output in self.outputs:
                    output.finish(whole=error is None)
                for text in () if unwritten else held:
                    self.say(text)
        finally:
            for output in self.outputs:
                output.discard()

    def facts(self, facts: Mapping[str, str]) -> None:
        """Prints labels and values in two columns."""
        width = max(map(len, facts))
        for label, value in facts.items():
            self.say(f"{label:<{width}}  {value}")

    def show(self, renderable: Any) -> None:
        """Prints a table, or anything else that Rich can."""
        from rich.console import Console

        self.end_progress()
        Console(file=self._stream, markup=False, highlight=False, emoji=False).print(renderable)

    def progress(self, doing: str, share: float) -> None:
        """Pass it as a `progress` callback. Quick work shows nothing."""
        waited = time.monotonic() - self._since
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=doing, completed=share)
        elif sys.stderr.isatty() and waited > BAR_AFTER:
            self._bar = _start_bar(doing, share)
        elif waited > LINE_EVERY:
            self._since += waited
            print(f"{doing}: {share:.0%}", file=sys.stderr, flush=True)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = None

    def fail(self, status: int, message: str, **details: Any) -> NoReturn:
        self.end_progress()
        self.data["error"] = {"message": message, **details}
        self._stream.flush()
        print(_printable(f"error: {message}", sys.stderr.encoding), file=sys.stderr)
        raise typer.Exit(status)


@contextmanager
def terminal(as_json: bool = False) -> Iterator[Terminal]:
    """Turns bad input into exit status 2, a failed computation into 1 and Ctrl-C into 130."""
    term = Terminal(as_json)
    try:
        try:
            yield term
        except BaseException as error:
            term.finish_files(error)
            raise
        term.finish_files(None)
    except ScenarioError as error:
        term.fail(2, str(error), file=error.file, key=error.key, cause=error.cause, fix=error.fix)
    except ComputationError as error:
        term.fail(1, str(error))
    except MemoryError:
        term.fail(1, "Memory ran out. Use fewer agents, or store fewer samples with simulation.record_time.")
    except BrokenPipeError:
        raise
    except OSError as error:
        cause, fix = f"{error.strerror or error}.", "Check that the disk has room and can be written to."
        failure = ScenarioError("", cause, fix, error.filename and str(error.filename))
        term.fail(2, str(failure), file=failure.file, key="", cause=cause, fix=fix)
    except KeyboardInterrupt:
        term.fail(130, "Interrupted.")
    finally:
        term.end_progress()
        if as_json and term.data:
            print(json.dumps(term.data, allow_nan=False))


def _printable(text: str, encoding: str | None) -> str:
    """Escapes what would steer the terminal, or what it cannot show."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def _start_bar(doing: str, share: float) -> "Progress":
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = label, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(doing, total=1.0, completed=share)  # type: ignore[arg-type]
    bar.start()
    return bar
