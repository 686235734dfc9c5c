import pathlib

from . import chains as chains
from . import junta as junta
from . import plots as plots
from . import publishing as publishing
from . import queries as queries
from . import sweeps as sweeps
from . import theory as theory
from . import trajectories as trajectories
from . import walks as walks
from ._learning.explicit import explicit as explicit
from ._learning.gated import gated as gated
from ._learning.layerwise import layerwise as layerwise
from ._learning.noisy import noisy_sgd as noisy_sgd
from ._learning.sgd import sgd as sgd
from ._learning.train import train as train
from ._objects.losses import HingeLoss as HingeLoss
from ._objects.losses import LogisticLoss as LogisticLoss
from ._objects.losses import SquareLoss as SquareLoss
from ._objects.losses import TDLoss as TDLoss
from ._objects.networks import mlp as mlp
from ._objects.runs import DivergenceError as DivergenceError
from ._objects.runs import Run as Run
from ._storage.files import save_run as save_run
from ._storage.tables import load_runs as load_runs
from ._storage.tables import records as records
from ._storage.tables import samples_to as samples_to
from .chains import MultiFlipWalk as MultiFlipWalk
from .chains import ResamplingWalk as ResamplingWalk
from .junta import Junta as Junta
from .junta import cube as cube
from .junta import majority as majority
from .junta import parity as parity
from .junta import seven_junta as seven_junta
from .trajectories import fit as fit
from .walks import LazyWalk as LazyWalk
from .walks import Source as Source
from .walks import Uniform as Uniform

__version__: str
_PACKAGE: pathlib.Path

def _root() -> pathlib.Path: ...
def results_folder() -> pathlib.Path: ...
