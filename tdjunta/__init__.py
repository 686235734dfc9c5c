"""Learning juntas from random walks: the package behind the book.

The public names are listed in ``__init__.pyi``. Each loads on first use, so that only what needs
torch, numba or matplotlib waits for them.
"""

import os
from pathlib import Path

import lazy_loader

__version__ = "0.2.0"

__getattr__, _, _lazy = lazy_loader.attach_stub(__name__, __file__)
_MODULES = (
    *("chains", "junta", "walks"),
    *("plots", "publishing", "queries", "sweeps", "theory", "trajectories"),
)
_PACKAGE = Path(__file__).parent
__all__ = ["results_folder", *(name for name in _lazy if name not in _MODULES)]


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]


def _root() -> Path:
    """A wheel carries the book inside the package. In a clone it lies beside it."""
    return _PACKAGE / "_book" if (_PACKAGE / "_book").is_dir() else _PACKAGE.parent


def results_folder() -> Path:
    """The folder of the book's stored results, in a clone or in an installed package.

    The environment variable ``TDJUNTA_RESULTS`` overrides it. A build sets that variable, so that
    chapters read the results of the book that is being built.

    Example:
        >>> import tdjunta as tj
        >>> (tj.results_folder() / "figures/parity.toml").exists()
        True
    """
    return Path(os.environ.get("TDJUNTA_RESULTS") or _root() / "book/results")
