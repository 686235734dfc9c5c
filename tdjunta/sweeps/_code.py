"""A user's modules: where they are found, what they held, and the tracebacks that cross them.

No folder is put on ``sys.path``, where a library would take a stray ``timeit.py`` for the real one.
A finder serves the grid's folder only to an import that a setting, or the user's code, asks for.
"""

import ast
import hashlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tdjunta import _names
from tdjunta._objects.usercode import is_users

RESUMED = "resumed file"  # its name among the hashes, which no module can have


def _location(spec: ModuleSpec | None) -> str:
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return next(filter(None, places), "")


@cache
def _digest(source: bytes, file: str) -> str:
    """A hash of a module that comments, docstrings and layout do not change."""
    tree = ast.parse(source, file)
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16]


class _Loader(SourceFileLoader):
    """Hashes the very text that it runs. Cached bytecode can miss an edit within one second."""

    digests: dict[str, str]

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self.digests[fullname] = _digest(source, self.path)
        return compile(source, self.path, "exec")

    def exec_module(self, module: ModuleType) -> None:
        """What it draws at random as it loads is the same, whichever run imports it."""
        from tdjunta._objects.isolation import Generators

        with Generators(0, f"import {self.name}"):
            super().exec_module(module)


class Modules:
    """Finds modules in a folder, then on ``sys.path``, then in the current folder.

    Attributes:
        digests: The hash of each of the user's modules that has been imported, by name.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.digests = folder, dict[str, str]()

    @contextmanager
    def active(self) -> Iterator["Modules"]:
        """Import the user's modules afresh, and forget them afterwards."""
        importlib.invalidate_caches()
        self.digests, before = {}, set_aside()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield self
        finally:
            sys.meta_path.remove(self)
            set_aside()
            sys.modules.update(before)

    def _spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        top = [str(self.folder), *sys.path, os.getcwd()]
        return PathFinder.find_spec(name, top if path is None else path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> Any:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
        importer = next((f for f in files if not f.startswith("<") and f != importlib.__file__), "")
        spec = self._spec(name, path) if importer == _names.__file__ or is_users(importer) else None
        if spec and type(spec.loader) is SourceFileLoader and is_users(spec.loader.path):
            spec.loader = _Loader(name, spec.loader.path)
            spec.loader.digests = self.digests
        return spec

    def digest(self, name: str) -> str | None:
        """The hash that a user's module has now, without running it. None if there is none."""
        path: Any = None
        for part in name.split("."):
            spec = self._spec(part, path)
            path = getattr(spec, "submodule_search_locations", None) or []
        file = getattr(sys.modules[name], "__file__", "") if name == "__main__" else _location(spec)
        if not (file.endswith(".py") and is_users(file)):
            return None
        try:
            return _digest(Path(file).read_bytes(), file)
        except SyntaxError as error:  # an edit in progress must not send finished runs aside
            raise ValueError(f"module {name!r} cannot be imported: {error}") from None

    def unchanged(self, recorded: dict[str, str], needed: dict[str, str]) -> bool:
        """Whether the ``recorded`` hashes are those of today's modules, and hold the ``needed``."""
        now = {name: self.digest(name) for name in recorded if name != RESUMED}
        return (now | needed).items() <= recorded.items()


def set_aside() -> dict[str, Any]:
    """Forget the user's modules, so that each is imported afresh. Returns them."""
    specs = {name: getattr(module, "__spec__", None) for name, module in list(sys.modules.items())}
    names = [name for name, spec in specs.items() if is_users(_location(spec))]
    return {name: sys.modules.pop(name) for name in names if not name.startswith("__")}


def reason(error: BaseException) -> str:
    """An error in one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())


def traced(error: BaseException) -> str:
    """The traceback from the first frame in a user's file on; empty if it has no such frame."""
    frames = traceback.extract_tb(error.__traceback__)
    for index, frame in enumerate(frames):
        if is_users(frame.filename):
            return "".join(traceback.format_exception(error, limit=index - len(frames))).rstrip()
    return ""
