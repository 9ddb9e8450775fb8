"""CSEG: how well an answer is grounded in the pool of documents that was retrieved for it."""

from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.grading import Grader, Judgment
from jaxrl_select.tasks.cseg.hierarchy import PAPER, RELEASED, ROUTINGS, Routing
from jaxrl_select.tasks.cseg.trajectory import Document, Trajectory

__all__ = ["PAPER", "RELEASED", "ROUTINGS", "Citations", "Document", "Grader", "Judgment", "Routing", "Trajectory"]
