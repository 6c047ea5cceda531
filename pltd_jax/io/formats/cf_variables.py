"""Which variables of a NetCDF or Zarr file are the image, and which are their coordinates."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import xarray as xr

from pltd_jax.errors import InputError
from pltd_jax.io.formats.named_axes import ROLES, Coordinates
from pltd_jax.io.formats.packing import UNITLESS
from pltd_jax.io.formats.raster import Selection

Groups = Mapping[str, xr.Dataset]  # by path from the root, "/"; nothing in them is decoded

REFERRING = ("coordinates", "bounds", "climatology", "grid_mapping", "cell_measures")
FLAGS = {"flag_values", "flag_masks", "flag_meanings"}
AMONG_AMOUNTS = (set[str](), {"flag_values"}, {"flag_values", "flag_meanings"})


def variables_in(groups: Groups) -> dict[str, xr.Variable]:
    """By name, or by group/name."""
    return {
        f"{path}/{name}".lstrip("/"): variable
        for path, group in groups.items()
        for name, variable in group.variables.items()
    }


def choose_variables(groups: Groups, selection: Selection) -> list[str]:
    """Those asked for, or else the only measurement among those with the most axes."""
    variables = variables_in(groups)
    described = _referred_to([*variables.values(), *groups.values()], *REFERRING)
    images = {
        name: variable
        for name, variable in variables.items()
        if variable.dtype.kind in "biuf" and _long_axes(variable) >= 2
    }
    asked = [name.strip(" /") for name in (selection.variable or "").split(",") if name.strip()]
    if asked and images.keys() >= set(asked):
        return list(dict.fromkeys(asked))
    images = {
        name: variable
        for name, variable in images.items()
        if (own := PurePosixPath(name).name) not in described
        and ROLES.get(own.lower()) not in ("y", "x")
    }
    if not images:
        raise InputError("it holds no variable of numbers with two or more axes.")
    listed = ", ".join(f"{name} ({', '.join(map(str, v.dims))})" for name, v in images.items())
    # For a mask in a file of its own, the name is that of the data's variable.
    if asked and not (selection.of_mask and len(images) == 1):
        absent = next(name for name in asked if name not in images)
        raise InputError(f"it has no image '{absent}'; it holds {listed}.")
    ancillary = _referred_to(list(variables.values()), "ancillary_variables")
    ranks = {
        name: (not _is_flag(variable), name not in ancillary, _long_axes(variable))
        for name, variable in images.items()
    }
    likeliest = [name for name in images if selection.of_mask or ranks[name] == max(ranks.values())]
    if len(likeliest) > 1:
        remedy = "choose one with --variable, or several with commas between them"
        remedy = "save the mask alone" if selection.of_mask else remedy
        raise InputError(f"it holds several images, {listed}; {remedy}.")
    return likeliest


def coordinates_of(name: str, groups: Groups) -> Coordinates:
    """Those of a variable's own group and of the groups above it, with their bounds."""
    path, variable = PurePosixPath("/", name), variables_in(groups)[name]
    above = [groups[str(parent)] for parent in reversed(path.parents)]
    visible = {key: value for group in above for key, value in group.variables.items()}
    names = {*variable.dims, *_referred_to([variable, *above], "coordinates", "grid_mapping")}
    names |= _referred_to([visible[key] for key in names & visible.keys()], *REFERRING[1:3])
    return {
        key: value
        for key, value in visible.items()
        if key in names and all(variable.sizes.get(dim, n) == n for dim, n in value.sizes.items())
    }


def has_classes(attributes: Mapping[Any, Any]) -> bool:
    """Where `flag_values` lists the codes, only the data shows whether it holds amounts too."""
    is_unitless = str(attributes.get("units", "1")).lower() in UNITLESS
    return is_unitless and FLAGS & attributes.keys() not in AMONG_AMOUNTS


def _referred_to(holders: list[Any], *keys: str) -> set[str]:
    texts = [str(holder.attrs.get(key, "")) for holder in holders for key in keys]
    return {word.rstrip(":") for text in texts for word in text.split()}


def _is_flag(variable: xr.Variable) -> bool:
    is_boolean = variable.dtype == bool or variable.attrs.get("dtype") == "bool"
    return is_boolean or bool(FLAGS & variable.attrs.keys())


def _long_axes(variable: xr.Variable) -> int:
    return sum(length > 1 for length in variable.shape)
