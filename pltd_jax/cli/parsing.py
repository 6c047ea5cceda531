"""Runs a command's module: `FLAGS` lists its flags, and `run(values, paths)` acts."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from absl import flags

from pltd_jax.cli.process import tune_process
from pltd_jax.cli.repeats import with_repeats_settled
from pltd_jax.errors import InputError

HELP = ("--help", "-h", "--helpfull")
_FLAG_LINE = re.compile(r"""(--?[\w-]+)(?:\s*=\s*|\s+)(["']?)(.*)\2""")


def say(message: str) -> None:
    """Remarks go to standard error, which leaves standard output to results."""
    print(message, file=sys.stderr)


def run_command(command: ModuleType, arguments: Sequence[str]) -> int:
    values = flags.FlagValues()  # each command's own, so that another's flag is refused
    cache_dir = flags.DEFINE_string, "cache_dir", None, "Default: the user's cache folder."
    for define, name, default, text in (*command.FLAGS, cache_dir):
        define(name, default, help=text, flag_values=values)
    if set(arguments) & set(HELP):
        listing = (_describe(values[name]) for name in values)
        flagfile = "  --flagfile\n      A UTF-8 text file of further flags, one a line."
        print(command.__doc__, *listing, flagfile, sep="\n")
        return 0
    try:
        _, *paths = values(["pltd", *_with_flagfiles(arguments, values)])
    except flags.UnrecognizedFlagError as error:
        nearest = difflib.get_close_matches(error.flagname, list(values), n=2, cutoff=0.5)
        hint = f"did you mean --{' or --'.join(nearest)}?" if nearest else "see --help."
        if error.flagname == "mask" and "missing" in values:
            hint = "say which way round it is, with --missing or --observed."
        raise InputError(f"unknown flag --{error.flagname}: {hint}") from None
    except flags.Error as error:
        raise InputError(str(error)) from None
    tune_process()
    return int(command.run(values, [Path(path).expanduser() for path in paths]))


def _describe(flag: "flags.Flag[object]") -> str:
    default = (
        "" if flag.default in (None, [], False) else f"={flag.default_as_str}".replace("'", "")
    )
    return f"  --{flag.name}{default}\n" + flags.text_wrap(flag.help, 100, " " * 6)


def _with_flagfiles(
    arguments: Iterable[str], values: flags.FlagValues, parents: tuple[Path, ...] = ()
) -> Iterator[str]:
    """Expands --flagfile here, since absl's own reader trips over a byte order mark."""
    remaining = with_repeats_settled(arguments, values)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = Path(value if equals else next(remaining, "")).expanduser().resolve()
        if path in parents:
            raise InputError(f"flag file {path} includes itself.")
        yield from _with_flagfiles(list(_read_flagfile(path)), values, (*parents, path))


def _read_flagfile(path: Path) -> Iterator[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"flag file {path} is not UTF-8; save it in that encoding.") from None
    except OSError as error:
        raise InputError(f"cannot read flag file {path}: {error.strerror}.") from None
    for number, raw in enumerate(lines, 1):
        line = re.sub(r"(^\s*(#|//)|\s#\s).*", "", raw).strip()
        if "\0" in line or re.search(r"\s--\w", line):
            raise InputError(f"line {number} of {path} must be UTF-8 text with one flag.")
        if match := _FLAG_LINE.fullmatch(line):
            yield f"{match[1]}={match[3]}"
        elif line:
            yield line
