"""`prepare cseg`: trajectories on all nine paths, by the construction of Zhao et al. (arXiv 2610.17827)."""
