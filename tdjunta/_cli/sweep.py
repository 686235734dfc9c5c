"""``tdjunta sweep``."""

import signal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tdjunta import sweeps
from tdjunta._cli import flags
from tdjunta._cli.common import fail, users_errors
from tdjunta._objects.interrupts import handled_by


@flags.listed(flags.of(sweeps.sweep))
def sweep(
    grid: Annotated[Path, Argument(help="A TOML file of settings.")],
    out: Annotated[Path, Option(help="The folder for the run files.")],
    **options: Any,
) -> None:
    """Make every run of a grid that the folder does not yet hold."""
    try:
        with users_errors(), handled_by(lambda *_: fail(143, ["terminated"]), signal.SIGTERM):
            failures = sweeps.sweep(grid, out, **options)
    except OSError as error:  # a full disk or a lost scheduler, which is no mistake of the user's
        failures = [str(error)]
    if failures:
        fail(1, failures)
