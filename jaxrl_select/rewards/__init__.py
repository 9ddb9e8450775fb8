"""The SelectBench rules and the CSEG graders as reward functions for TRL and verl, with their rows and the tool.

Nothing here imports TRL, verl or PyTorch, and JAX starts only if a local model grades.
"""

from jaxrl_select.rewards.for_trl import TrlCseg, TrlSearch, TrlSelectBench, trl_rows
from jaxrl_select.rewards.for_verl import VERL_TOOLS, VerlSearch, verl_cseg, verl_rows, verl_selectbench

__all__ = [
    "VERL_TOOLS",
    "TrlCseg",
    "TrlSearch",
    "TrlSelectBench",
    "VerlSearch",
    "trl_rows",
    "verl_cseg",
    "verl_rows",
    "verl_selectbench",
]
