"""Going on from an earlier run: which settings are inherited, and which must stay as they were."""

import hashlib
from collections.abc import Mapping
from typing import Any

from tdjunta import _names, _settings
from tdjunta._objects import checks
from tdjunta._objects.runs import Run
from tdjunta._settings import CODE, LEARNERS, Config, Settings, complete
from tdjunta._storage import files
from tdjunta.walks import Source

#: What says when to end. Only an interrupted run hands these on.
_ENDINGS = ("steps", "samples", "stop", "stop_loss", "stop_accuracy")
#: What a resumed run may change. The model and the measure are checked by their shapes.
_FREE = (*_ENDINGS, "eval_every", "backend", "device", "model", "measure")


def load(resume: object, method: str = "sgd") -> Run:
    """The run, or the run in this file, if it can be resumed."""
    if isinstance(resume, Run):
        run = resume
    elif (path := checks.path("resume", resume)).is_file():
        run = files.read_run(path)
    else:
        raise ValueError(f"resume must be a run or a run file, got {str(resume)!r}")
    if run._checkpoint is None or vars(run).get("model", "unread") is None:
        fault = "diverged" if run.status == "diverged" else "has no saved model to go on from"
        raise ValueError(f"resume must be a run of train with its model, got one that {fault}")
    if (found := run._checkpoint["config"]["method"]) != method:
        raise ValueError(f"resume must be a run of {LEARNERS[method]}, got one of {found}")
    return run


def inherited(earlier: Run, given: Mapping[str, Any]) -> Config:
    """The earlier run's settings, as its config has them, that apply beside those ``given``."""
    # A grid's config names code as it can be imported, unless it is that of a user's method.
    own = earlier.config.get("method") == "sgd"
    config = earlier.config if own else earlier._checkpoint["config"]
    dropped = {"resume", *(() if earlier.status == "interrupted" else _ENDINGS)}
    if given.keys() & {"steps", "samples"}:
        dropped |= {"steps", "samples"}
    if given.get("model"):
        dropped.add("activation")
    kept = [key for key in config if key.removesuffix("_args") not in dropped]
    return {key: config[key] for key in kept if key not in given}


def keywords(learner: Any, earlier: Run, source: Source, given: Config) -> Config:
    """The ``given`` keywords, and the earlier run's for the rest. No code is imported."""
    rest, code = inherited(earlier, given), {}
    for key in [key for key in CODE if rest.get(key) not in (None, "data")]:
        if earlier._settings is not None:
            code[key] = getattr(earlier._settings, key)
            del rest[key]
        elif not _names.is_builtin(rest[key]):
            raise ValueError(
                f"resume needs {key} to be given again. The earlier run's was {rest[key]}, "
                "and code that a file names is never imported"
            )
    return _settings.keywords(learner, rest, source) | code | given


def checkpoint(earlier: Run, config: Config) -> dict[str, Any]:
    """Where the earlier run left off, if a run with ``config`` continues it."""
    saved = earlier._checkpoint
    before, now = complete(saved["config"]), complete(config)
    if now.get("model"):  # which may take over from a plain network, and is checked by its shape
        before |= {"widths": None, "activation": now["activation"]}
    if "optimizer" not in saved["engine"]:  # whose groups of weights must stay as they were
        before |= {key: 0 for key in ("first_lr", "last_lr") if now.get(key) == 0}
    for key in before | now:
        if key.removesuffix("_args") not in _FREE and before.get(key) != now.get(key):
            raise ValueError(
                f"{key} must be {before.get(key)!r}, as in the run to resume, got {now.get(key)!r}"
            )
    if not is_whole(saved):
        raise ValueError(
            "resume cannot restore the optimizer's scheduler, hooks or attributes, which are not "
            "in its state_dict: start afresh, and give any change of the rates as schedule"
        )
    return saved


def stateful(earlier: Run, s: Settings, config: Config, now: Mapping[str, Any]) -> list[str]:
    """The settings whose code changed its own state. Each must ``now`` be as that run left it."""
    saved = earlier._checkpoint
    kept = [key for key in saved.get("stateful", ()) if config.get(key) == saved["config"].get(key)]
    for key in kept:
        is_alive = key in ("loss", "schedule", "measure", "stop") and earlier._settings is not None
        if is_alive and getattr(s, key) is getattr(earlier._settings, key):
            continue  # the very object goes on
        if now[key] != saved["stateful"][key]:
            raise ValueError(
                f"resume cannot restore the state that the {key} changed as it ran, such as a "
                "counter or a generator of its own: start afresh, or keep it in a model's buffer"
            )
    return kept


def is_whole(saved: Any) -> bool:
    """Whether there is a checkpoint, and it holds all of the optimiser's state."""
    if saved is None or saved["engine"].get("incomplete"):
        return False
    groups = saved["engine"].get("optimizer", {}).get("param_groups", ())
    return not any("initial_lr" in group for group in groups)  # a scheduler's mark, in format 2


def take_over(model: Any, settings: Settings, earlier: Run) -> None:
    """Give a new network the earlier weights, unless that would drop a user's later changes."""
    from tdjunta._objects.networks import altered  # the command line loads this module before torch

    def rules(network: Any) -> list[bool]:
        return [altered(network), *(weight.requires_grad for weight in network.parameters())]

    earlier._fill(model)
    same_code = settings.model is getattr(earlier._settings, "model", None)
    if same_code and "model" in vars(earlier) and rules(earlier.model) != rules(model):
        raise ValueError(
            "resume takes only the weights of run.model, whose hooks or frozen weights have "
            "changed: pass a model function that makes those changes"
        )


def origin(earlier: Run, model: Any) -> dict[str, Any]:
    """Where a run begins, with the earlier weights in ``model``."""
    digest = hashlib.sha256()
    for weight in model.parameters():
        digest.update(weight.detach().cpu().float().numpy().tobytes())
    return {"step": earlier._checkpoint["tally"]["step"], "weights": digest.hexdigest()[:12]}
