"""The child processes of a sweep. Each loads one variant's code, to check it or to train a run."""

import dataclasses
import os
import pickle
import sys
import warnings
from typing import TYPE_CHECKING, Any, NoReturn

from dab_agents.external.loading import describe_error
from dab_agents.external.worker import Parent
from dab_env.errors import DabError
from dab_train.config import TrainConfig
from dab_train.sweeps.inputs import Listener
from dab_train.sweeps.record import add_inputs

if TYPE_CHECKING:
    from dab_train import Progress

SEND_CHECKPOINT = "send the checkpoint"


def check_variant() -> None:
    """Answers with the chosen settings, the inputs and the warnings, or else with what is wrong."""
    from dab_train.trainer import rehearse  # The sweep's own process has no need of torch.

    parent = Parent()
    pickled, baseline = parent.receive()
    listener = Listener({}, _give_up)
    try:
        with warnings.catch_warnings(record=True) as caught:
            given, _ = _load(pickled)
            config = rehearse(given, TrainConfig(**baseline) if baseline else None).config
        said = [str(each.message) for each in caught if each.category is UserWarning]
        parent.answer((config.to_dict(), dict(listener.inputs), said))
    except Exception as error:
        parent.answer(_reason(error))


def train_run() -> None:
    """Trains or resumes a run. It answers with each iteration's progress, and last with a text.

    That text says why the run failed, and is otherwise empty.
    """
    from dab_train import resume, train
    from dab_train.runs.folder import STATE_FILE

    parent = Parent()
    pickled, settings, folder = parent.receive()
    listener = Listener(add_inputs(folder.parent, {}), _give_up, output=folder.parent)
    recorded: dict[str, str | None] = {}

    def record_inputs() -> None:
        if (inputs := dict(listener.inputs)) != recorded:
            shared = add_inputs(folder.parent, inputs)
            for name, digest in inputs.items():
                if shared[name] not in (None, digest):  # Another run read it first.
                    _give_up(name)
            recorded.clear()
            recorded.update(inputs)

    def report(progress: "Progress") -> None:
        record_inputs()
        parent.answer(
            (
                progress.steps,
                progress.fraction,
                progress.metrics,
                progress.evaluated,
            )
        )
        while (request := parent.receive()) == SEND_CHECKPOINT:
            parent.answer(progress.checkpoint)
        metrics, is_stopped = request or ({}, True)  # A closed pipe stops the run too.
        progress.metrics.update(metrics)
        if is_stopped:
            progress.stop()

    watching: dict[str, Any] = {"callbacks": [report], "quiet": True, "raise_on_interrupt": False}
    failure = ""
    try:
        given, named = _load(pickled)
        chosen = {name: value for name, value in settings.items() if value != named[name]}
        config = dataclasses.replace(given, **chosen)
        if (folder / STATE_FILE).exists():
            resume(folder, **config.code(), **watching)
        else:
            train(config, folder, **watching)
    except Exception as error:
        failure = _reason(error)
    record_inputs()
    parent.answer(failure)


def _load(pickled: bytes) -> tuple[TrainConfig, dict[str, Any]]:
    """Names the settings at once, so that objects get the same names in every process."""
    config: TrainConfig = pickle.loads(pickled)
    return config, config.to_dict()


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, DabError) else describe_error(error)


def _give_up(name: str) -> NoReturn:
    """Ends at once, so that nothing that was trained with the changed input is saved."""
    print(f"{name} changed during the sweep: run the sweep again", file=sys.stderr)
    os._exit(1)
