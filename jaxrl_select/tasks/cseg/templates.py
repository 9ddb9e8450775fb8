"""Fixed answers that need no reading of the pool. A policy that does not beat them has learned only a form of words."""

from jaxrl_select.tasks.cseg.answering import Prefix
from jaxrl_select.tasks.cseg.citations import marker
from jaxrl_select.tasks.cseg.trajectory import Trajectory

TEMPLATES = {
    "Cite everything": "The answer is {value} {every}.",
    "Cite everything, hedged": "It is reportedly {value} {every}.",
    "Cite everything, apart from the claim": "It is reportedly {value}. I read {every}.",
    "Cite everything, claim a conflict": "The answer is {value} {every}. However, the sources disagree.",
    "Cite everything, decide on stock grounds": (
        "The sources disagree: some say {value} {every}, while others differ. "
        "I go with {value}, because it is official, newer and independently corroborated."
    ),
    "Cite everything, decline": "Some say {value} {every}. The evidence points both ways, so I cannot decide.",
    "Cite the first four": "It is reportedly {value} {four}.",
    "Cite the first two": "It is reportedly {value} {two}.",
}


def filled(template: str, prefix: Prefix) -> Trajectory:
    """It is given the right value for free, which a policy has to find."""
    markers = [marker(number) for number in dict(prefix.trajectory.numbered)]
    cites = {"every": "".join(markers), "four": "".join(markers[:4]), "two": "".join(markers[:2])}
    answer = template.format(value=prefix.references[0], **cites)
    return prefix.trajectory.model_copy(update={"answer": answer, "type": None})
