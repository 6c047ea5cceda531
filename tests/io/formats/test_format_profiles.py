"""Colour profiles and XMP, which older releases of Pillow and rasterio lose without a word."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><title>Lake</title></x:xmpmeta>'
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def restored(photo, pltd, tmp_path):
    def run(source, suffix):
        Image.fromarray(np.eye(*photo.shape[:2], dtype=bool)).save(mask := tmp_path / "mask.png")
        output = tmp_path / f"out{suffix}"
        done = pltd("restore", source, f"--missing={mask}", f"--output={output}", "--method=linear")
        assert done.returncode == 0, done.stderr
        return output

    return run


def test_a_jpeg_hands_both_to_a_png(photo, restored, tmp_path):
    Image.fromarray(photo).save(path := tmp_path / "in.jpg", icc_profile=PROFILE)
    plain, body = path.read_bytes(), b"http://ns.adobe.com/xap/1.0/\0" + XMP
    path.write_bytes(plain[:2] + b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body + plain[2:])
    with Image.open(restored(path, ".png")) as image:
        assert image.info["icc_profile"] == PROFILE
        assert image.info["XML:com.adobe.xmp"] == XMP.decode()


def test_a_tiff_keeps_its_profile(photo, restored, tmp_path):
    tags = [(34675, 7, len(PROFILE), PROFILE, True)]
    tifffile.imwrite(path := tmp_path / "in.tif", photo, photometric="rgb", extratags=tags)
    with tifffile.TiffFile(restored(path, ".tif")) as file:
        assert file.pages[0].tags.valueof(34675) == PROFILE
