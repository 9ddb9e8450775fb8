#!/usr/bin/env bash
# Installs, trains SmolLM2-135M with DAPO, and prints where the report is. Run it again to resume.
# Arguments go to `jaxrl-select run`, as in: scripts/quickstart.sh --workdir runs/mine --config.train.steps=20
set -euo pipefail
source "$(dirname "$0")/environment.sh"

install
exec "$venv/bin/jaxrl-select" run --config quickstart --workdir "$root/runs/quickstart" "$@"
