#!/usr/bin/env bash
# Installs and runs the default tests. Arguments go to pytest; `-m slow` selects the slow tier.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

install "[test]"
cd "$root"
exec "$venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
