"""Shows a call's progress and notes on `sys.stderr`, which a notebook or a test may have replaced."""

import contextlib
import os
import shutil
import sys
import time
from dataclasses import dataclass
from datetime import timedelta

from . import _native

BAR_WIDTH = 24
SECONDS_BETWEEN_BARS = 0.1
SECONDS_BETWEEN_LINES = 5.0


@dataclass(frozen=True)
class Stage:
    """How far a stage has come."""

    name: str
    done: int
    total: int | None

    def follows(self, earlier: "Stage") -> bool:
        """Whether it is the same stage, and not a further round of that name."""
        return (self.name, self.total) == (earlier.name, earlier.total) and self.done >= earlier.done

    def counts(self, seconds: float) -> str:
        if self.total is None:
            return f"{self.done:,} so far" if self.done else "running"
        counts = f"{self.done:,}/{self.total:,}"
        if not 0 < self.done < self.total:
            return counts
        seconds_left = round(seconds * (self.total - self.done) / self.done)
        return f"{counts}, {timedelta(seconds=seconds_left)} left" if seconds_left else counts

    def bar(self) -> str:
        filled = BAR_WIDTH * self.done // self.total if self.total else 0
        return f"[{'=' * min(filled, BAR_WIDTH):{BAR_WIDTH}}]"


def can_redraw(stream: object) -> bool:
    """Whether a carriage return goes back to the start of the line: in a terminal and in a notebook."""
    if any(base.__module__.startswith("ipykernel") for base in type(stream).__mro__):
        return True
    with contextlib.suppress(AttributeError, OSError, ValueError):
        return bool(stream.isatty()) and os.environ.get("TERM") != "dumb"  # type: ignore[attr-defined]
    return False


class Display:
    """One bar that all stages share. Where that cannot be redrawn, a line for each activity, and one now and then."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.stream = sys.stderr
        self.has_bar = can_redraw(self.stream)
        self.stage: Stage | None = None
        self.shown_activity: str | None = None
        self.started = self.stage_started = self.last_shown = time.monotonic()
        self.shown_width = 0

    def show(self, stage: Stage) -> None:
        now = time.monotonic()
        if self.stage is None or not stage.follows(self.stage):
            self.stage_started = now
        self.stage = stage
        seconds = now - self.stage_started
        activity, seconds_unshown = _native.activity(stage.name)
        interval = SECONDS_BETWEEN_BARS if self.has_bar else SECONDS_BETWEEN_LINES
        is_due = activity != self.shown_activity or now - self.last_shown >= interval
        if seconds < seconds_unshown or not is_due:
            return
        self.shown_activity = activity
        self.last_shown = now
        if self.has_bar:
            self.redraw(f"{self.title}: {activity:<19} {stage.bar()} {stage.counts(seconds)}")
        else:
            self.write(f"{self.title}: {activity} {stage.counts(seconds)}\n")

    def line(self, text: str) -> None:
        """Writes a line that stays."""
        self.clear()
        self.write(f"{text}\n")

    def clear(self) -> None:
        if self.shown_width:
            self.write(f"\r{' ' * self.shown_width}\r")
            self.shown_width = 0

    def close(self, has_succeeded: bool) -> None:
        if self.stage is not None:
            outcome = "done in" if has_succeeded else "stopped after"
            self.line(f"{self.title}: {outcome} {time.monotonic() - self.started:.2f} s")

    def redraw(self, text: str) -> None:
        # A line that wraps cannot be drawn over.
        text = text[: shutil.get_terminal_size().columns - 1]
        self.write(f"\r{text:{self.shown_width}}")
        self.shown_width = len(text)

    def write(self, text: str) -> None:
        # A stream that is absent, closed or broken is no reason to stop the work.
        if self.stream is not None:
            with contextlib.suppress(OSError, ValueError):
                self.stream.write(text)
                self.stream.flush()
