# Sourced by the other scripts: makes .venv if it is missing, and installs this checkout into it.
# PYTHON picks the interpreter, which must be 3.11 or later.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

install() {  # the argument is a list of extras, such as "[test]"
    local python=${PYTHON:-python3}
    if [ ! -x "$venv/bin/pip" ]; then
        "$python" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; set PYTHON.")'
        "$python" -m venv "$venv"
    fi
    echo "Installing into $venv" >&2
    "$venv/bin/pip" install --quiet --disable-pip-version-check --editable "$root${1:-}"
}
