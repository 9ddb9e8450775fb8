"""Finding a config and a task by name, in the package or in a user's file."""

import ast
import difflib
import functools
import importlib
import importlib.machinery
import pkgutil
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from jaxrl_select import configs
from jaxrl_select.data.records import located
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.pilot import Pilot
from jaxrl_select.experiment.settings import Experiment, TaskSettings, flatten
from jaxrl_select.tasks.cseg import answering
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.tasks.selectbench import SelectBench

_BUILT_IN: dict[str, Any] = {"selectbench": SelectBench, answering.NAME: answering.AnswerTask}
_TASK_MEMBERS = ("tools", "example", "opening", "respond", "reward", "demonstration")


def load_config(name: str, overrides: Mapping[str, str] | None = None) -> Experiment | Pilot:
    """A shipped config or a file's, with `overrides` (dotted key to its value as typed on a command line)."""
    shipped = sorted(module.name for module in pkgutil.iter_modules(configs.__path__))
    if name in shipped:
        config = importlib.import_module(f"{configs.__name__}.{name}").get_config()
    elif Path(name).is_file():
        config = _from_file(Path(name), "get_config", call=True)
    else:
        raise UserError(f"config {name!r} is neither a file nor one of {', '.join(shipped)}")
    if not isinstance(config, ConfigDict):
        raise UserError(f"{name}: get_config() must return an ml_collections.ConfigDict")
    for key, text in (overrides or {}).items():
        _override(config, key, text)
    with located(f"config {name}"):
        return (Pilot if config.get("kind") == "pilot" else Experiment).model_validate(config.to_dict())


def load_task(settings: TaskSettings) -> Task:
    """A built-in task, or `path/to/file.py:ClassName`, called with the other keys of the config's `task`."""
    path, name = task_file(settings), settings.name.rpartition(":")[2]
    build, arguments = _from_file(path, name) if path else _BUILT_IN[name], settings.model_extra or {}
    try:
        task = build(**arguments)
    except (TypeError, ValueError) as error:
        raise UserError(f"the config's task keys ({', '.join(arguments)}) do not fit {name}: {error}") from error
    if missing := [member for member in _TASK_MEMBERS if not hasattr(task, member)]:
        raise UserError(f"the task {settings.name} lacks {', '.join(missing)}")
    return task


def task_file(settings: TaskSettings) -> Path | None:
    """The file that defines the task, unless it is built in."""
    if settings.name in _BUILT_IN:
        return None
    if not (path := Path(settings.name.rpartition(":")[0]).expanduser()).is_file():
        known = " nor ".join(_BUILT_IN)
        raise UserError(f"task.name {settings.name!r} is neither {known} nor FILE.py:CLASS with a file that exists")
    return path


def load_function(key: str, name: str) -> tuple[Any, Path]:
    """The function that a config's `key` names as `path/to/file.py:name`, and its file."""
    file, _, member = name.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise UserError(f"{key} must be FILE.py:NAME with a file that exists, not {name!r}")
    if not callable(function := _from_file(path, member)):
        raise UserError(f"{key}: {member} in {path} is not a function")
    return function, path


def _override(config: ConfigDict, key: str, text: str) -> None:
    values = dict(flatten(config.to_dict()))
    if key not in values:
        hint = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(key, values, n=1))
        raise UserError(f"the config has no key {key}{hint}")
    value: Any = text
    if not isinstance(values[key], str):
        try:
            value = ast.literal_eval(text.capitalize() if text.isalpha() else text)
        except (ValueError, SyntaxError) as error:
            raise UserError(f"--config.{key}={text} is not a value like its present one, {values[key]!r}") from error
    *parents, last = key.split(".")
    with config.ignore_type():  # `Experiment` checks types, with better messages
        functools.reduce(lambda section, name: section[name], parents, config)[last] = value


def _from_file(path: Path, name: str, call: bool = False) -> Any:
    """The object `name` in a Python file, or what calling it returns."""
    try:
        found = getattr(_import(path), name)
        return found() if call else found
    except Exception as error:  # the user's own code
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise UserError(f"{place}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def _import(path: Path) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(f"_user_{path.stem}", str(path))
    module = sys.modules[loader.name] = ModuleType(loader.name)  # dataclasses look their module up there
    module.__file__ = str(path)
    loader.exec_module(module)
    return module
