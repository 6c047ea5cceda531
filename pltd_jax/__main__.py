import sys

from pltd_jax.cli import main

sys.exit(main())
