"""`python -m offlang`."""

import sys

from offlang.commands import main

sys.exit(main())
