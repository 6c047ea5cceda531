"""What satellite products mean by their names, their band numbers and their quality flags."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pltd_jax.data.quality import Layer, bit, code, field


class Provider(NamedTuple):
    names: str  # matches those of its files
    stamp: str = ""  # captures the time in a name, if that is no plain calendar date
    bands: str = ""  # what bands 1, 2, ... see
    layers: Mapping[str, Layer] = {}  # by --qa_type


L2_FLAGS = """atmfail land prodwarn higlint hilt hisatzen coastz - straylight cldice coccolith
    turbidw hisolzen - lowlw chlfail navwarn absaer - maxaeriter modglint chlwarn atmwarn - seaice
    navfail filter - bowtiedel hipol prodfail"""
OLI = "coastal blue green red nir swir1 swir2 pan cirrus thermal thermal2"
MSI = "coastal blue green red edge1 edge2 edge3 broad_nir vapour cirrus swir1 swir2"

# fmt: off
PROVIDERS = {
    "Landsat 8 and 9": Provider(r"^L[CO]0?[89]", r"^L[A-Z]\d{7}(\d{7})", OLI, {
        "landsat": Layer(
            "QA_PIXEL", {"fill": bit(0)},
            {"dilated_cloud": bit(1), "cirrus": bit(2), "cloud": bit(3), "cloud_shadow": bit(4)},
            {"snow": bit(5), "water": bit(7)}, never_zero=(0x300, 0x3000)),
        "landsat_c1": Layer(
            "BQA", {"fill": bit(0)},
            {"cloud": bit(4), "cloud_shadow": field(7, 2, 3), "cirrus": field(11, 2, 3)},
            {"snow": field(9, 2, 3)}, 2**13 - 1, (0x60, 0x180, 0x600), ("landsat",)),
        "landsat_c1_sr": Layer(
            "pixel_qa", {"fill": bit(0)},
            {"cloud_shadow": bit(3), "cloud": bit(5), "cirrus": field(8, 2, 3)},
            {"water": bit(2), "snow": bit(4)}, 2**11 - 1, (0x3E, 0xC0), ("landsat",))}),
    "Landsat 4 to 7": Provider(r"^L[ET]0?[457]", "", "blue green red nir swir1 thermal swir2 pan"),
    "Sentinel-2": Provider(r"^(S2[A-D]?_|T\d\d[A-Z]{3}_)", "", MSI, {
        "sentinel2": Layer(
            "SCL", {"no_data": code(0)},
            {"saturated": code(1), "cloud_shadow": code(3), "cloud": code(8, 9),
             "cirrus": code(10)},
            {"dark": code(2), "vegetation": code(4), "bare": code(5), "water": code(6),
             "unclassified": code(7), "cloud_medium": code(8), "cloud_high": code(9),
             "snow": code(11)}, 11)}),
    "HLS L30": Provider(r"^HLS\.?L30", r"\.(\d{7}(?:T\d{4,6})?)(?!\d)", OLI, {
        "hls": Layer(
            "Fmask", {"fill": code(255)},
            {"cirrus": bit(0), "cloud": bit(1), "dilated_cloud": bit(2), "cloud_shadow": bit(3)},
            {"snow": bit(4), "water": bit(5), "high_aerosol": field(6, 2, 3)},
            255, (0xC0,), ("landsat", "sentinel2"))}),
    "HLS S30": Provider(r"^HLS\.?S30", "", MSI),
    "MODIS": Provider(r"^M[OYC]D\d", r"(?<![A-Za-z])A(\d{7}(?:\.\d{4}(?=\.)|T\d{4,6})?)(?!\d)",
                      "red nir blue green nir2 swir1 swir2", {
        "modis": Layer(
            "state_(1km|500m|250m)|SurfReflect_State", {"fill": code(65535)},
            {"cloud": field(0, 2, 1, 2), "cloud_shadow": bit(2), "cirrus": field(8, 2, 2, 3),
             "internal_cloud": bit(10)},
            {"high_aerosol": field(6, 2, 3), "snow": bit(12), "dilated_cloud": bit(13)},
            kinds=("viirs",)),
        "modis_vi": Layer(
            "pixel.reliability", {"fill": code(-1, 255)}, {"cloud": code(3)},
            {"marginal": code(1), "snow": code(2)}, 3, kinds=("modis",)),
        "modis_qc": Layer(
            "QC_(Day|Night)|VI.Quality", {"not_produced": field(0, 2, 3)},
            {"cloud": field(0, 2, 2)}, {"marginal": field(0, 2, 1)}, kinds=("modis", "viirs"))}),
    "VIIRS": Provider(r"^V(NP|J\d)\d", layers={
        "viirs": Layer("QF1", {}, {"cloud": field(2, 2, 2, 3)}, {"night": bit(4)}, 255),
        "viirs_vi": Layer(
            "pixel.reliability", {"fill": code(-1, -4)},
            {"cloud_shadow": code(7), "cloud": code(9)},
            {"marginal": code(3, 4, 5, 6), "snow": code(8), "estimated": code(10, 11)},
            11, kinds=("viirs", "modis"))}),
    "AppEEARS": Provider(r"_aid\d{4}", r"(?i:doy)_?(\d{7}(?:T?\d{4,6})?)(?!\d)"),
    "PlanetScope": Provider(r"^\d{8}_\d{6}_", r"^(\d{8}_\d{6})_", layers={
        "planet": Layer(
            "udm2", {"fill": bit(7)},
            {"cloud_shadow": bit(2), "haze": bit(3), "heavy_haze": bit(4), "cloud": bit(5)},
            {"snow": bit(1)}, 255, planes=8)}),
    "GOES": Provider(r"_ABI-L", r"_s(\d{13})\d(?!\d)", layers={
        "goes": Layer(
            "DQF", {"fill": code(-1, 255)},
            {"out_of_range": code(2), "no_value": code(3), "overheated": code(4)},
            {"marginal": code(1)}, 4)}),
    "ocean colour": Provider(r"\.L[23]", r"^[ACOSTV](\d{7}(?:\d{6})?)(?:\d{7})?\.L", layers={
        "ocean_colour": Layer.of_bits(
            "l2_flags", L2_FLAGS, "atmfail higlint hilt hisatzen straylight cldice hisolzen")}),
}
# fmt: on
LAYERS = {kind: layer for each in PROVIDERS.values() for kind, layer in each.layers.items()}
BAND = re.compile(r"(?<![a-z\d])b(?:and)?0?(\d+a?)(?![a-z\d])", re.IGNORECASE)


def provider_of(file: str) -> str | None:
    return next((name for name, each in PROVIDERS.items() if re.search(each.names, file)), None)


def seen_by(file: str, label: str) -> str | None:
    """The light that a band of this file records, since each sensor numbers them in its own way."""
    provider, number = provider_of(file), BAND.search(label)
    lights = enumerate(PROVIDERS[provider].bands.split() if provider else (), 1)
    return number and {"8a": "nir", **{str(n): light for n, light in lights}}.get(number[1].lower())


def layer_named(file: str, label: str) -> str | None:
    """The type of the quality flags in this band, variable or file."""
    own = PROVIDERS[provider].layers if (provider := provider_of(file)) else {}
    return next((kind for kind in (*own, *LAYERS) if has_word(label, LAYERS[kind].name)), None)


def holds_flags(label: str) -> bool:
    return bool(layer_named("", label)) or has_word(label, "QA|QA60|QC|QF.|quality|udm|mask")


def has_word(text: str, words: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", text, re.IGNORECASE))
