"""The prepared folder that every CSEG experiment reads."""

from pathlib import Path

from jaxrl_select.data.manifest import read_manifest
from jaxrl_select.data.records import located
from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.tasks.cseg import ROUTINGS, Routing


def prepared_folder(experiment: Experiment, folder: Path) -> Path:
    """`data.prepared`, or else `folder`, which is filled from the `data` and `cseg` keys unless it is already."""
    data = experiment.data
    if data.test or data.pool_sources:
        raise UserError("data.test and data.pool_sources belong to SelectBench; CSEG divides the bases of data.train")
    if not data.prepared:
        with located("the config's data and cseg keys"):
            recipe = Recipe(**data.model_dump(include={"train_size", "test_size", "seed"}), **experiment.cseg)
        prepare_cseg(folder, recipe, sources=[data.train] if data.train else [])
        return folder
    if "routing" not in read_manifest(folder := Path(data.prepared).expanduser())["settings"]:
        raise UserError(f"{folder} was not made by `prepare cseg`")
    if (asked := experiment.cseg.get("routing", "paper")) not in ("paper", routing_of(folder).name):
        raise UserError(f"cseg.routing is {asked}, but {folder} was prepared for {routing_of(folder).name}")
    return folder


def routing_of(folder: Path) -> Routing:
    """The routing along which a prepared folder's paths were validated and flattened."""
    return ROUTINGS[read_manifest(folder)["settings"]["routing"]]
