"""A repeated flag is honoured or refused. absl by itself keeps only the last."""

import re
from collections.abc import Iterable, Iterator

from absl import flags

from pltd_jax.errors import InputError

# Alternatives, of which a second can only be meant to replace the first
LAST_COUNTS = (
    "output",
    "method",
    "preset",
    "backbone",
    "optimizer",
    "learning_rate",
    "steps",
    "seed",
)


def with_repeats_settled(arguments: Iterable[str], values: flags.FlagValues) -> Iterator[str]:
    """Of one command line or flag file. A list comes with the items that it had before."""
    remaining, seen = iter(arguments), dict[str, str]()
    for argument in remaining:
        match = re.fullmatch(r"--?(\w+)(?:=(.*))?", argument, re.DOTALL)
        if not match or (name := match[1]) not in values or values[name].boolean:
            yield argument
            yield from remaining if argument == "--" else ()
            continue
        if (value := next(remaining, None) if match[2] is None else match[2]) is None:
            raise InputError(f"--{name} needs a value.")
        key = f"set={value.partition('=')[0].strip()}" if name == "set" else name
        takes_many = isinstance(values[name], flags.MultiFlag) and name != "set"
        if seen.get(key, value) != value and not takes_many and name not in LAST_COUNTS:
            if not isinstance(values[name].parser, flags.ListParser):
                raise InputError(f"--{key} is given twice, as {seen[key]} and {value}; give one.")
            value = ",".join(filter(None, (seen[key], value)))
        seen[key] = value
        yield f"--{name}={value}"
