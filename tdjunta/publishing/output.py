"""The output folder: one build at a time, and a site that changes only when a build succeeds.

OUT/html is the site, OUT/book.pdf is the last PDF, and OUT/.tdjunta holds the caches and the work
in progress. The build touches nothing else in OUT.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tdjunta._objects import interrupts

_MANIFEST = ".tdjunta-files"  # in the site: the files that the build wrote


class OutputFolder:
    """The places inside OUT."""

    def __init__(self, out: Path) -> None:
        self.site = out / "html"
        self._state = out / ".tdjunta"
        self.cache = self._state / "cache"
        self.work = self._state / "work"
        self.render = self._state / "render"  # Sphinx's sources, and what it makes of them
        self._previous = self._state / "previous"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Wait for any other build, and provide an empty ``work`` folder."""
        lock = FileLock(self._state / "lock")
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Waiting for another build in {self.site.parent}")
            lock.acquire()
        except OSError as error:
            raise ValueError(
                f"out must be a folder that can be written, got '{self.site.parent}': "
                f"{error.strerror}"
            ) from None
        try:
            self._tidy()
            self._refuse_foreign_site()
            self.work.mkdir()
            with interrupts.unwinding():
                yield
        finally:
            self._tidy()
            lock.release()

    def publish(self, fresh: Path) -> None:
        """Put a new site in place. Files that someone added to the old one are carried over."""
        written = _listing(fresh) | {_MANIFEST}
        (fresh / _MANIFEST).write_text("\n".join(sorted(written)), "utf-8")
        if (self.site / _MANIFEST).exists():
            ours = set((self.site / _MANIFEST).read_text("utf-8").split("\n"))
            for name in sorted(_listing(self.site) - ours):
                if name in written:
                    raise ValueError(f"the new site would overwrite '{self.site / name}': move it")
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.site / name, fresh / name, follow_symlinks=False)
        self._refuse_foreign_site()
        if self.site.exists():
            self.site.rename(self._previous)
        fresh.rename(self.site)
        if "book.pdf" in written:
            shutil.copyfile(self.site / "book.pdf", self.site.with_name("book.pdf"))

    def _refuse_foreign_site(self) -> None:
        ours = (self.site / _MANIFEST).exists() or (self.site.is_dir() and not _listing(self.site))
        if self.site.is_symlink() or (self.site.exists() and not ours):
            raise ValueError(f"'{self.site}' is not a site that tdjunta built: move it away")

    def _tidy(self) -> None:
        """Undo a swap that was cut short, and remove what a build leaves behind."""
        if self._previous.exists() and not self.site.exists():
            self._previous.rename(self.site)
        for folder in (self._previous, self.work):
            shutil.rmtree(folder, ignore_errors=True)


def say(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # one write, so lines do not mix


def _listing(folder: Path) -> set[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in files}
