"""Trajectories from a file: in the plain form, or as the chat messages in which CSEG-Bench is released."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, field_validator

from jaxrl_select.chat.tool_calls import outside_reasoning
from jaxrl_select.data.records import located, read_rows
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import web_docs
from jaxrl_select.tasks.cseg.hierarchy import ALIASES, TYPE_LABELS
from jaxrl_select.tasks.cseg.trajectory import Trajectory


class _Part(BaseModel):
    text: str | None = None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""


class _Log(BaseModel):
    messages: list[_Message]

    @field_validator("messages", mode="before")
    @classmethod
    def _decoded(cls, messages: Any) -> Any:
        try:
            return json.loads(messages) if isinstance(messages, str) else messages
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"must be a list, or a list as JSON text ({error})") from error


def read_trajectories(path: str | Path, *, labelled: bool = False) -> list[Trajectory]:
    """Every row of a file. A row without an `id` takes its index from 0. If `labelled`, each must have a `type`."""
    trajectories, places = [], dict[str, str]()
    for index, (place, row) in enumerate(read_rows(path)):
        with located(place):
            trajectory = trajectory_of(row if row.get("id") is not None else {**row, "id": index}, labelled=labelled)
        if (first := places.setdefault(trajectory.id, place)) != place:
            raise UserError(f"{place}: the id {trajectory.id!r} is already used at {first}")
        trajectories.append(trajectory)
    if not any(trajectory.documents for trajectory in trajectories):
        raise UserError(
            f"no row of {path} has a document. A tool's messages must hold [web_doc N begin] blocks; "
            'write any other log as rows of {"question", "documents", "answer"}'
        )
    return trajectories


def trajectory_of(row: Mapping[str, Any], *, labelled: bool = False) -> Trajectory:
    """One row of either form, less the policy's reasoning. Raises `ValueError`."""
    fields = dict(row)
    if row.get("documents") is None and row.get("messages") is not None:
        fields |= _from_messages(_Log.model_validate(row).messages)
    elif isinstance(row.get("documents"), list):
        fields["documents"] = [{"content": each} if isinstance(each, str) else each for each in row["documents"]]
        _check_ids(fields["documents"], str(row.get("answer")))
    elif "documents" not in row:
        raise ValueError(f"needs question, documents and answer, or messages; it has {', '.join(row)[:200]}")
    if not labelled and str(row.get("type")) not in {*TYPE_LABELS, *ALIASES}:
        fields["type"] = None  # an agent's log may mean anything by that word
    trajectory = Trajectory.model_validate(fields)
    if labelled:
        _check_label(trajectory.type, row.get("target_label"))
    return trajectory.model_copy(update={"answer": outside_reasoning(trajectory.answer).strip()})


def _from_messages(messages: list[_Message]) -> dict[str, Any]:
    """The last question that was taken up, its answer, and all that any search returned."""
    while messages and messages[-1].role == "user":
        messages.pop()
    asked = [index for index, message in enumerate(messages) if message.role == "user"]
    if not asked:
        raise ValueError("messages must hold a user's question, and what followed it")
    last = messages[-1]
    results = [message.text for message in messages if message.role == "tool"]
    if web_docs.parse(messages[asked[-1]].text):
        raise ValueError('the last user\'s message holds search results; give those the role "tool"')
    if any(" begin]\\n[" in result for result in results):
        raise ValueError("a tool's message holds its [web_doc] blocks inside JSON; give it the text itself")
    return {
        "question": messages[asked[-1]].text.strip(),
        "documents": [document for result in results for document in web_docs.parse(result)],
        "answer": last.text if last.role == "assistant" and not last.tool_calls else "",
        "tool_text": "\n".join(results),
    }


def _check_ids(documents: list[Any], answer: str) -> None:
    """An `id` is ignored, which would be wrong if it were what the answer cites."""
    written = set(re.findall(r"\d+", answer))
    for place, document in enumerate(documents, start=1):
        unnumbered = isinstance(document, dict) and document.get("number") is None
        if unnumbered and (id_ := str(document.get("id"))) != str(place) and id_ in written:
            raise ValueError(f"the answer may cite document {place} by its id {id_}; give each document its number")


def _check_label(type_: str | None, target: Any) -> None:
    if type_ is None:
        raise ValueError("has no type, so there is nothing to score against; `grade` takes unlabelled trajectories")
    if target is not None and target not in (TYPE_LABELS[type_], str(TYPE_LABELS[type_])):
        raise ValueError(f"target_label is {target!r:.20}, but {type_} has the label {TYPE_LABELS[type_]}")
