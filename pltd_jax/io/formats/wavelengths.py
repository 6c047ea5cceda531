"""Band centres, from the text and units that headers give them in."""

from collections.abc import Sequence

NANOMETRES_IN = {
    **dict.fromkeys(["nm", "nanometers", "nanometres"], 1.0),
    **dict.fromkeys(["um", "\N{GREEK SMALL LETTER MU}m", "micrometers", "micrometres"], 1e3),
    "microns": 1e3,
    **dict.fromkeys(["mm", "millimeters", "millimetres"], 1e6),
    "angstroms": 0.1,
}
LONGEST_IN_MICROMETRES = 100  # no sensor sees 100 nm, so smaller bare numbers are micrometres


def in_nanometres(texts: Sequence[str], units: str | None) -> tuple[float, ...] | None:
    """None unless every band has a number, and it is a length."""
    try:
        centres = [float(text) for text in texts]
    except ValueError:
        return None
    units = (units or "unknown").casefold()
    if units == "unknown":
        units = "um" if max(centres) < LONGEST_IN_MICROMETRES else "nm"
    if units not in NANOMETRES_IN:
        return None
    return tuple(round(centre * NANOMETRES_IN[units], 6) for centre in centres)
