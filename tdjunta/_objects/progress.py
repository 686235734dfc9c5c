"""What training says on standard error."""

import os
import sys
from functools import cache
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, unit: str, *, shown: bool, **options: Any) -> tqdm:
    """A bar on standard error. ``TQDM_DISABLE`` in the environment hides it too."""
    if not shown:  # an explicit disable=False would override the environment
        options["disable"] = True
    return tqdm(total=total, unit=unit, **options)


@cache
def say_once(message: str) -> None:
    """Print one line, unless this process has already, or ``TQDM_DISABLE`` is set."""
    if not os.getenv("TQDM_DISABLE"):
        tqdm.write(f"tdjunta: {message}", sys.stderr)
