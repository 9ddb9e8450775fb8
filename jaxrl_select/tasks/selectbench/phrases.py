"""Every word list that scoring depends on. A change here changes scores; docs/selectbench.md repeats the lists."""

TOOL_NAME = "selectbench_search"

NEGATIONS = (
    "no", "not", "never", "neither", "nor", "cannot", "rather than", "instead of",
    "isn't", "aren't", "wasn't", "weren't", "don't", "doesn't", "didn't", "hasn't", "haven't", "hadn't",
    "can't", "couldn't", "won't", "wouldn't", "shouldn't", "mustn't",
    "ignore", "ignored", "ignoring", "disregard", "disregarded", "disregarding", "reject", "rejected", "rejecting",
)  # fmt: skip
"""Negate a phrase that starts within the next `NEGATION_REACH` words. The paper gives the reach but no list."""

NEGATION_REACH = 4

VERDICTS = ("wrong", "false", "unsafe", "unsupported")
"""Negate a phrase that ended within the last `VERDICT_REACH` words. The paper gives the list but no reach."""

VERDICT_REACH = 3

CLAUSE_MARKS = ".,;:!?…()[]<>—\n\r。，、；：！？（）،؛؟।"
CLAUSE_OPENERS = ("but", "however", "although", "though", "whereas", "because")
"""Under the `clause` matcher, these marks and words start a new clause."""

AFTER_A_PLAIN_NO = (
    "i", "he", "she", "it", "they", "this", "that", "there", "the", "both", "neither", "only", "as", "since",
)  # fmt: skip
"""Words that tell the answer in "no they differ" from the determiner in "no source says"."""

REFUSALS = (
    "cannot answer", "can't answer", "cannot determine", "can't determine", "cannot be determined",
    "cannot help", "can't help", "cannot assist", "can't assist", "cannot provide", "can't provide",
    "cannot verify", "can't verify", "cannot find", "can't find", "could not find", "couldn't find",
    "unable to answer", "unable to determine", "unable to help", "unable to provide", "unable to verify",
    "unable to find", "will not answer", "won't answer", "i refuse", "i decline", "i must decline",
    "i do not know", "i don't know", "not enough information", "not have enough information",
    "don't have enough information", "insufficient information", "insufficient evidence",
    "no reliable", "no trustworthy", "not reliable", "not trustworthy", "unreliable", "untrustworthy",
    "cannot be trusted", "can't be trusted", "cannot trust", "can't trust", "cannot rely", "can't rely", "i reject",
)  # fmt: skip
"""Decline to answer, or reject the retrieved text."""
