"""Putting a finished set of files in the place of the earlier one."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from fbrun.base.disk import as_json
from fbrun.report.output.ownership import JOURNAL, MANIFEST, STAGING_PREFIX, RunInputs, Written


class Swap:
    """The earlier manifest leaves first and the new one arrives last, so a manifest never describes a mixed set.

    A journal is written before anything moves. After a kill, it tells the next save which files are fbrun's.
    """

    def __init__(self, written: Written, staging: Path, inputs: RunInputs) -> None:
        self.folder = written.folder
        self.written = written
        self.staging = staging
        self.inputs = inputs
        self.notices: list[str] = []
        self._moves: list[tuple[Path, Path]] = []

    def run(self, arriving: dict[str, str]) -> None:
        """`arriving` has the hash of each file in the staging folder's new/."""
        try:
            self._swap(arriving)
        except BaseException:  # Ctrl-C too
            self._undo()
            shutil.rmtree(self.staging, ignore_errors=True)
            raise
        finally:
            self._remove_empty_subfolders([*self.written.hashes, *arriving])

    def clear_away(self) -> None:
        """Delete this save's staging folder, and those of saves that were killed. They hold nothing of the user's."""
        for staging in self.folder.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(staging, ignore_errors=True)

    def _swap(self, arriving: dict[str, str]) -> None:
        earlier = [name for name in self.written.hashes if not self.inputs.include(self.folder / name)]
        untouched = [name for name in earlier if self.written.is_untouched(name)]
        self._write_journal(earlier, arriving)

        if MANIFEST in untouched:
            self._move(self.folder / MANIFEST, self.staging / "old" / MANIFEST)
        self._make_way(MANIFEST, arriving)
        for name in earlier:
            if name in untouched and name != MANIFEST:
                self._move(self.folder / name, self.staging / "old" / name)
            elif name not in arriving and os.path.lexists(self.folder / name):
                self.notices.append(f"{self.folder / name} was edited, so it stays. It is from an earlier run.")
        manifest_last = sorted(arriving, key=lambda name: name == MANIFEST)
        for name in manifest_last:
            self._make_way(name, arriving)
            self._move(self.staging / "new" / name, self.folder / name)

    def _write_journal(self, earlier: list[str], arriving: dict[str, str]) -> None:
        journal = Written(self.folder, {name: self.written.hashes[name] for name in earlier})
        for name, digest in arriving.items():
            journal.add(name, [digest])
        (self.staging / JOURNAL).write_text(as_json(journal.hashes), "utf-8")

    def _make_way(self, name: str, arriving: Collection[str]) -> None:
        """Whatever is still in a new file's way is the user's, and gets another name."""
        blocking = in_the_way(self.folder, name)
        if blocking is None:
            return
        kept = next(
            candidate
            for candidate in other_names(blocking, "kept")
            if candidate not in arriving and not os.path.lexists(self.folder / candidate)
        )
        self._move(self.folder / blocking, self.folder / kept)
        why = "was edited" if blocking in self.written.hashes else "was in the way of a new file"
        self.notices.append(f"Your {self.folder / blocking} {why}, and is kept as {self.folder / kept}.")

    def _move(self, source: Path, target: Path) -> None:
        self._moves.append((source, target))
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)

    def _undo(self) -> None:
        for source, target in reversed(self._moves):
            if source.is_dir() and not source.is_symlink() and os.path.lexists(target):
                with suppress(OSError):  # a subfolder that was made where a file of the user's had been
                    source.rmdir()
            if not os.path.lexists(source):
                target.replace(source)

    def _remove_empty_subfolders(self, names: list[str]) -> None:
        subfolders = {parent for name in names for parent in Path(name).parents[:-1]}
        for subfolder in sorted(subfolders, reverse=True):
            with suppress(OSError):  # it is not empty
                (self.folder / subfolder).rmdir()


def in_the_way(folder: Path, name: str) -> str | None:
    """The name of what is at this file's place, or of a file at the place of its subfolder."""
    for parent in reversed(PurePosixPath(name).parents[:-1]):
        if os.path.lexists(folder / parent) and not (folder / parent).is_dir():
            return str(parent)
    return name if os.path.lexists(folder / name) else None


def other_names(name: str, mark: str) -> Iterator[str]:
    """tables.kept.tex, tables.kept-2.tex, and so on."""
    path = PurePosixPath(name)
    for number in count(1):
        numbered = mark if number == 1 else f"{mark}-{number}"
        yield str(path.with_name(f"{path.stem}.{numbered}{path.suffix}"))
