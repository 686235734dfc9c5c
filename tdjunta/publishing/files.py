"""Find a book's files, and copy them. This needs none of the book's dependencies."""

import hashlib
import json
import os
from contextlib import ExitStack
from pathlib import Path

from tdjunta import _root

SETTINGS = ("_config.yml", "_toc.yml")


def read_files(root: Path, folder: str) -> dict[str, bytes]:
    """The files under a folder, by their paths from the root.

    Hidden files, backups, paired notebooks, Python's caches and the package's book are left out.
    """
    found = []
    for parent, folders, names in os.walk(root / folder, followlinks=True):
        folders[:] = [n for n in folders if n[0] != "." and n not in ("__pycache__", "_book")]
        found += [Path(parent, n) for n in names if n[0] != "." and not n.endswith(("~", ".ipynb"))]
    return {f.relative_to(root).as_posix(): f.read_bytes() for f in sorted(found) if f.is_file()}


def write_files(root: Path, files: dict[str, bytes]) -> None:
    """Write the files that are absent or different. The others keep their dates."""
    for name, data in files.items():
        path = root / name
        if not path.exists() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def digest(*parts: object) -> str:
    """A short name for some JSON, which may hold bytes."""
    text = json.dumps(parts, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def find_root(source: Path | None) -> Path:
    """The given folder, else the current one, else the package's own book."""
    candidates = [Path.cwd(), _root()] if source is None else [source]
    for root in map(Path, candidates):
        if all((root / part).exists() for part in (*SETTINGS, "book")):
            return root.resolve()
    raise ValueError(
        f"source must be a folder with _config.yml, _toc.yml and book/, got '{candidates[0]}'"
    )


def copy(folder: Path) -> Path:
    """Copy the sources of the package's own book, to edit and build.

    Either every file is copied or none is.

    Args:
        folder: Where ``_config.yml``, ``_toc.yml`` and ``book/`` go. It may hold other files.

    Returns:
        The folder's absolute path.

    Raises:
        ValueError: One of the folder's files is in the way.

    Example:
        >>> import tempfile
        >>> from tdjunta import publishing
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sorted(path.name for path in publishing.copy(folder).iterdir())
        ['_config.yml', '_toc.yml', 'book']
    """
    root, folder = find_root(_root()), Path(os.path.abspath(folder))
    files = {name: (root / name).read_bytes() for name in SETTINGS} | read_files(root, "book")
    parents = sorted({parent for file in files for parent in (folder / file).parents})
    missing = [parent for parent in parents if not parent.is_dir()]
    for path in [*missing, *(folder / file for file in files)]:
        if os.path.lexists(path):
            raise ValueError(f"'{path}' is in the way, so nothing was copied: name a new folder")
    with ExitStack() as undo:
        for parent in missing:
            parent.mkdir()
            undo.callback(parent.rmdir)
        for file, data in files.items():
            with open(folder / file, "xb") as new:  # not the permissions of a read-only install
                undo.callback(os.unlink, new.name)
                new.write(data)
        undo.pop_all()
    return folder
