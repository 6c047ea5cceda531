import imagecodecs
import numpy as np
import pytest

from pltd_jax import draw_mask, restore, score
from pltd_jax.methods import METHODS

pytestmark = pytest.mark.usefixtures("warm_exports", "blur_for_patches")

FILL = "--method=gaussian"


def save_png(path, image):
    with open(path, "wb") as file:  # noqa: PTH123
        file.write(imagecodecs.png_encode(np.ascontiguousarray(image)))


@pytest.fixture
def observed(photo, tmp_path, monkeypatch):
    """Also fills the working folder: in.png, and its mask both ways round."""
    monkeypatch.chdir(tmp_path)
    observed = draw_mask("tube", photo.shape[:2], 0.75)
    save_png("in.png", photo * observed[..., None])
    save_png("observed.png", observed * np.uint8(255))
    save_png("missing.png", ~observed * np.uint8(255))
    return observed


@pytest.mark.parametrize("sense", ["observed", "missing"])
def test_a_mask_is_named_for_its_sense(pltd, photo, observed, sense):
    done = pltd("restore", "in.png", f"--{sense}={sense}.png", "--output=out.png", FILL)
    assert (done.returncode, done.stdout) == (0, "out.png\n")
    assert "filling 25.0%" in done.stderr
    expected = restore(photo, observed, method="gaussian").image
    np.testing.assert_array_equal(imagecodecs.imread("out.png"), expected)


def test_the_backbone_and_guide_bands_are_stated_and_export_fills_the_cache(
    pltd, observed, backbone, tmp_path, lighten
):
    lighten()
    flags = "in.png", "--missing=missing.png", f"--backbone={backbone}", "--guide_bands=3,2,1"
    assert "exported 1 " in pltd("export", *flags, "--cache_dir=cache").stdout
    cached = list(tmp_path.glob("cache/features/**/*.npy"))
    done = pltd("restore", *flags, "--cache_dir=cache", "--output=out.png", "--steps=2")
    assert done.returncode == 0
    assert f"backbone {backbone}, guide bands 3,2,1" in done.stderr
    assert list(tmp_path.glob("cache/features/**/*.npy")) == cached


def test_a_preset_that_a_method_lacks_is_reported(pltd, observed):
    flags = "--missing=missing.png", "--output=out.png", "--method=tnn", "--steps=2"
    assert "preset paper (it has no 'fast')" in pltd("restore", "in.png", *flags).stderr


def test_nothing_to_fill_is_said(pltd, observed):
    done = pltd("restore", "in.png", "--output=out.png")
    assert done.returncode == 0
    assert "nothing to fill" in done.stderr
    np.testing.assert_array_equal(imagecodecs.imread("out.png"), imagecodecs.imread("in.png"))


def test_preview_and_score(pltd, photo, observed):
    pltd("restore", "in.png", "--missing=missing.png", "--output=out.png", "--preview", FILL)
    preview = imagecodecs.imread("out.preview.png")
    np.testing.assert_array_equal(preview[:, :40], imagecodecs.imread("in.png"))
    np.testing.assert_array_equal(preview[:, -40:], imagecodecs.imread("out.png"))
    np.save("clean.npy", np.zeros((12, 12)))
    np.save("result.npy", np.full((12, 12), 0.1))
    assert pltd("score", "clean.npy", "result.npy").stdout.startswith("PSNR 20.00 dB, SSIM 0.0099")


def test_a_score_names_a_peak_that_the_data_is_far_from(pltd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clean.npy", np.full((12, 12), 10_000, "u2"))
    np.save("result.npy", np.full((12, 12), 9000, "u2"))
    command = "score", "clean.npy", "result.npy"
    assert "peak of 65535, which flatters values up to 10000" in pltd(*command).stderr
    assert not pltd(*command, "--peak=10000").stderr


def test_inputs_that_differ_only_in_suffix_get_a_preview_each(pltd, photo, observed, tmp_path):
    np.save("in.npy", photo)
    pltd("restore", "in.png", "in.npy", "--missing=missing.png", "--output=out", "--preview", FILL)
    previews = {path.name for path in tmp_path.glob("out/*.preview.png")}
    assert previews == {"in.png.preview.png", "in.npy.preview.png"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.png --observed=black.png", "no entry is observed"),
        ("in.png --missing=small.png", "mask has shape"),
        ("in.png --missing=in.png", "it must have two"),
        ("in.png --missing=absent.png", "absent.png"),
        ("in.png --missing=missing.png --observed=observed.png", "not both"),
        ("in.png --mask=missing.png", "--missing or --observed"),
        ("in.png --metod=tnn", "did you mean --method"),
        ("in.png --method=tn", "did you mean 'tnn'"),
        ("in.png --optimizer=adamm", "did you mean 'adam'"),
        ("in.png --steps=many", "steps"),
        ("in.png --set=rank", "FIELD=VALUE"),
        ("in.png --tile_size=4", "at least 32"),
        ("in.png --keep_bands=4", "cannot keep bands"),
        ("in.png --missing=missing.png --guide_bands=1,2,9", "guide bands"),
        ("in.png --missing=missing.png --backbone=nowhere", "neither a folder nor a known name"),
        ("in.png --output=in.png", "never overwritten"),
        ("in.png --output=link.png", "never overwritten"),
        ("in.png --missing=missing.png --output=missing.png", "never overwritten"),
        ("in.png --output=in.png/out.png", "cannot write"),
        ("in.png --output=out.jpg", "lossy"),
        ("in.png --output=out.xyz", "no known format"),
        ("in.png small.png", "must be a folder"),
        ("absent.png", "No such file"),
        ("empty.png", "empty"),
        ("truncated.png", "damaged"),
        ("mislabelled.tif", "not what its name says"),
        ("terabyte.npy", "header needs 1,099,511,627,904"),
        ("", "give a file"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(
    pltd, observed, tmp_path, arguments, cause
):
    save_png("black.png", np.zeros(observed.shape, np.uint8))
    save_png("small.png", np.eye(5, dtype=np.uint8))
    png = (tmp_path / "in.png").read_bytes()
    for name, content in ("empty.png", b""), ("truncated.png", png[:200]), ("mislabelled.tif", png):
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "terabyte.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**15, 2**15, 256)}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "link.png").symlink_to("in.png")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    done = pltd("restore", "--output=out.png", *arguments.split())
    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_bad_file_does_not_cost_the_others(pltd, observed, tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    done = pltd("restore", "bad.png", "in.png", "--missing=missing.png", "--output=out", FILL)
    assert done.returncode == 2
    assert "bad.png" in done.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["in.png"]


def test_the_working_folder_is_an_output_folder(pltd, observed, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir("out")
    assert pltd("restore", "../in.png", "--nodata=0", "--output=.", FILL).returncode == 0
    assert imagecodecs.imread("in.png").all()


def test_a_diverged_fit_exits_1_and_writes_nothing(pltd, observed, tmp_path):
    flags = "--optimizer=sgd", "--learning_rate=1e12", "--set=latent=low_rank"
    done = pltd("restore", "in.png", "--missing=missing.png", "--output=out.png", *flags)
    assert done.returncode == 1
    assert "diverged" in done.stderr
    assert not list(tmp_path.glob("*out*"))


def test_help_lists_every_method(pltd):
    text = pltd("restore", "--help").stdout
    assert [name for name in METHODS if f"{name}:" not in text] == []
    assert "did you mean 'restore'" in pltd("restor").stderr


def test_the_demo_scores_and_draws(pltd, backbone, photo, tmp_path, monkeypatch, lighten):
    lighten()
    monkeypatch.setattr("skimage.data.astronaut", lambda: photo.repeat(2, 0).repeat(2, 1))
    done = pltd("demo", f"--output={tmp_path}/demo.png", f"--backbone={backbone}", "--steps=2")
    assert done.returncode == 0
    assert done.stdout.count("PSNR") == 3
    picture = imagecodecs.imread(tmp_path / "demo.png")
    assert picture.shape == (32, 3 * 40 + 16, 3)
    np.testing.assert_array_equal(picture[:, :40], photo * draw_mask("random", photo.shape, 0.1))
    np.testing.assert_array_equal(picture[:, -40:], photo)
    assert str(score(photo, picture[:, 48:88])) in done.stdout.splitlines()[2]
