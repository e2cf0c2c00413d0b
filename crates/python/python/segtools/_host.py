"""Takes all that the native module has to say during a call."""

from collections.abc import Iterable

from . import _errors
from ._progress import Display, Stage
from ._types import Progress
from ._wording import Wording


class Host:
    """Its methods are called on the thread that made the native call, and the run waits for each before it says more.

    An exception in one stops the run, and the native call raises it. `words` are those of the call.
    """

    def __init__(
        self, words: Iterable[str] = (), display: Display | None = None, callback: Progress | None = None
    ) -> None:
        self.reword = Wording(words)
        self.display = display
        self.callback = callback
        self.last_stage: Stage | None = None

    def progress(self, name: str, done: int, total: int | None) -> None:
        """Is called as a stage starts and ends, and about 20 times a second in between."""
        stage = Stage(name, done, total)
        if self.callback is not None:
            if stage != self.last_stage:
                self.callback(name, done, total)
        elif self.display:
            self.display.show(stage)
        self.last_stage = stage

    def warn(self, message: str) -> None:
        if self.display:
            self.display.clear()
        _errors.warn(self.reword(message))

    def note(self, message: str) -> None:
        if self.display:
            self.display.line(f"note: {self.reword(message)}")

    def should_stop(self) -> bool:
        """Is asked about 20 times a second. Ctrl-C needs no answer, since it is an exception."""
        return False

    def error(self, kind: str, message: str) -> _errors.Error:
        """The exception for the call to raise."""
        return _errors.from_kind(kind, self.reword(message))
