"""SelectBench: answer a question from a search result that mixes evidence with contamination."""

from jaxrl_select.tasks.selectbench.example import Example, Span
from jaxrl_select.tasks.selectbench.matching import MATCHERS, Matcher
from jaxrl_select.tasks.selectbench.reward import Outcome, assess
from jaxrl_select.tasks.selectbench.task import SelectBench

__all__ = ["MATCHERS", "Example", "Matcher", "Outcome", "SelectBench", "Span", "assess"]
