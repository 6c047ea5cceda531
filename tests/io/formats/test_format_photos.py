"""PNG and JPEG, as data and as masks."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from pltd_jax.data.gaps import mask_for
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Selection

ORIENTATION, ARTIST = 0x0112, 0x013B
HOLE = np.pad(np.ones((3, 4), bool), ((2, 7), (5, 6)))


def copy(source, output):
    raster = formats.read(source)
    formats.write(output, raster.data, raster)
    return formats.check_writable(output, raster)


def turned_exif():
    exif = Image.Exif()
    exif.update({ORIENTATION: 6, ARTIST: "Ada"})
    return exif


def test_16_bit_colour_keeps_its_depth(pltd, tmp_path):
    image = np.random.default_rng(0).integers(1000, 1002, (*HOLE.shape, 3), np.uint16)
    source, mask, output = (tmp_path / f"{name}.png" for name in ("in", "mask", "out"))
    source.write_bytes(imagecodecs.png_encode(image))
    Image.fromarray(HOLE).save(mask)
    pltd("restore", source, f"--missing={mask}", f"--output={output}", "--method=linear")
    restored = imagecodecs.png_decode(output.read_bytes())
    assert np.array_equal(restored[~HOLE], image[~HOLE])
    assert set(restored[HOLE].flat) <= {1000, 1001}


@pytest.mark.parametrize(("mode", "alpha"), [("L", None), ("LA", 2), ("RGB", None), ("RGBA", 4)])
def test_png_keeps_its_mode_and_metadata(tmp_path, photo, mode, alpha):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "IDAT 写真")
    text.add(b"gAMA", struct.pack(">I", 45455))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(photo).convert(mode).save(
        tmp_path / "a.png", pnginfo=text, icc_profile=profile, dpi=(300, 150), exif=turned_exif()
    )
    assert formats.read(tmp_path / "a.png").alpha_band == alpha
    assert copy(tmp_path / "a.png", tmp_path / "b.png") == []
    with Image.open(tmp_path / "a.png") as before, Image.open(tmp_path / "b.png") as after:
        assert (after.mode, after.tobytes(), after.info) == (mode, before.tobytes(), before.info)
    assert copy(tmp_path / "a.png", tmp_path / "b.npy") == [
        "the output drops: ICC profile, EXIF, dpi, text, colour space."
    ]


@pytest.mark.parametrize(
    ("mode", "options", "shown_as", "dropped"),
    [
        ("P", {}, "RGB", "palette"),
        ("P", {"transparency": 0}, "RGBA", "palette"),
        ("1", {}, "L", "1-bit depth"),
    ],
)
def test_packed_pixels_are_expanded(tmp_path, photo, mode, options, shown_as, dropped):
    Image.fromarray(photo).convert(mode).save(tmp_path / "a.png", **options)
    assert copy(tmp_path / "a.png", tmp_path / "b.png") == [f"the output drops: {dropped}."]
    with Image.open(tmp_path / "a.png") as before, Image.open(tmp_path / "b.png") as after:
        assert after.tobytes() == before.convert(shown_as).tobytes()


def test_a_jpeg_comes_out_as_an_upright_png(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.JPG", exif=turned_exif())
    output = tmp_path / formats.output_name(tmp_path / "a.JPG")
    assert copy(tmp_path / "a.JPG", output) == []
    with Image.open(tmp_path / "a.JPG") as before, Image.open(tmp_path / "a.png") as after:
        assert np.array_equal(after, np.rot90(before, -1))
        assert dict(after.getexif()) == {ARTIST: "Ada"}


def test_a_truncated_jpeg_is_refused(tmp_path, photo):
    Image.fromarray(photo).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        formats.read(path)


def test_an_animation_does_not_lose_its_frames(tmp_path, photo):
    frames = [Image.fromarray(photo), Image.fromarray(255 - photo)]
    frames[0].save(tmp_path / "a.png", save_all=True, append_images=frames[1:])
    with pytest.raises(InputError, match="animated"):
        formats.read(tmp_path / "a.png")


def test_a_png_that_claims_a_terabyte_is_refused(tmp_path, photo):
    encoded = bytearray(imagecodecs.png_encode(photo))
    encoded[16:24] = struct.pack(">II", 10**6, 10**6)
    encoded[29:33] = struct.pack(">I", zlib.crc32(encoded[12:29]))
    (tmp_path / "a.png").write_bytes(encoded)
    with pytest.raises(InputError, match="limit"):
        formats.read(tmp_path / "a.png")


def painted(stroke, background):
    return Image.fromarray(np.where(HOLE[..., None], stroke, background).astype(np.uint8))


def red_on_black_palette():
    image = Image.fromarray((~HOLE).astype(np.uint8))
    image.putpalette([255, 0, 0, 0, 0, 0])
    return image


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    "image",
    [
        *(Image.fromarray(HOLE).convert(mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        red_on_black_palette(),
        painted((0, 0, 0, 255), (255, 255, 255, 0)),
    ],
)
def test_masks_as_editors_save_them(tmp_path, image, suffix):
    image.save(path := tmp_path / f"mask{suffix}")
    values = formats.read_mask(path, Selection("cube", band_axis=0))
    for bands in (3, 4, 7):
        assert (mask_for((*HOLE.shape, bands), values) == HOLE[..., None]).all()


def test_a_mask_may_differ_between_four_bands(tmp_path):
    marked = np.random.default_rng(0).random((12, 15, 4)) < 0.5
    Image.fromarray(marked * np.uint8(255)).save(tmp_path / "mask.png")
    assert np.array_equal(mask_for(marked.shape, formats.read_mask(tmp_path / "mask.png")), marked)
