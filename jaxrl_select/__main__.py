"""`python -m jaxrl_select` is `jaxrl-select`."""

import sys

from jaxrl_select.cli.main import main

sys.exit(main())
