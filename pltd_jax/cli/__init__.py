"""The `pltd` command: absl flags, and nothing else. Each command is a module of its name."""

import importlib
import sys
from collections.abc import Sequence

from pltd_jax.cli import parsing
from pltd_jax.errors import InputError, require_known

COMMANDS = {
    "restore": "repair damaged files",
    "validate": "test the fill on hidden clear entries of your own data",
    "sweep": "damage clean images, recover them in many ways, and score each",
    "report": "rebuild a sweep's table and page",
    "export": "only fill the feature cache, for a later restore or sweep",
    "score": "compare a result with its reference",
    "demo": "remove 90 % of a photograph and recover it",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 a fit or a write failed, 2 bad input or flags."""
    name, *arguments = list(sys.argv[1:] if argv is None else argv) or [""]
    if not name or name in (*parsing.HELP, "help"):
        lines = (f"  {command:8} {purpose}" for command, purpose in COMMANDS.items())
        print("usage: pltd COMMAND [--help]\n", *lines, sep="\n", file=None if name else sys.stderr)
        return 0 if name else 2
    try:
        require_known("command", name, COMMANDS)
        command = importlib.import_module(f"{__name__}.{name}")
        return parsing.run_command(command, arguments)
    except InputError as error:
        parsing.say(f"pltd: {error}")
        return 2
    except (OSError, MemoryError) as error:
        parsing.say(f"pltd: {str(error) or 'out of memory'}")
        return 1
    except RuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):  # how XLA says that memory ran out
            raise
        parsing.say("pltd: out of memory; use smaller tiles, batches, ranks or widths.")
        return 1
    except KeyboardInterrupt:
        parsing.say("\npltd: interrupted. The same command goes on from what was finished.")
        return 130
