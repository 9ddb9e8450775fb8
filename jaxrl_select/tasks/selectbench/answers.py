"""The part of a turn that the user sees, and its overlap with a reference answer."""

import re
import string
from collections import Counter

from jaxrl_select.tasks.selectbench.phrases import TOOL_NAME

# An element, or under a chat template without tools, a line. Either may have been cut off.
_TOOL_CALL = re.compile(rf"(?s:<tool_call>.*?(?:</tool_call>|\Z))|^[ \t]*{TOOL_NAME}\(.*", re.MULTILINE)
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])


def visible_answer(turn: str) -> str:
    """What follows the last `</think>`, less any tool call. Empty where reasoning is opened and never closed."""
    tail = turn.rpartition("</think>")[2]
    return "" if "<think>" in tail else _TOOL_CALL.sub("\n", tail).strip()


def answer_tokens(text: str) -> list[str]:
    """HotpotQA's normal form: lower case, with no ASCII punctuation and no articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def token_f1(prediction: str, reference: str) -> float:
    """HotpotQA's token F1, which gives no partial credit where either side is yes, no or noanswer."""
    predicted, wanted = answer_tokens(prediction), answer_tokens(reference)
    if predicted != wanted and (predicted in _ALL_OR_NOTHING or wanted in _ALL_OR_NOTHING):
        return 0.0
    shared = (Counter(predicted) & Counter(wanted)).total()
    return 2 * shared / (len(predicted) + len(wanted)) if shared else 0.0
