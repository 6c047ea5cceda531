from pathlib import Path

import numpy as np
import pytest

RESTORE = "restore", "in.npy", "--output=out.npy", "--method=linear"


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube = np.ones((12, 12, 3))
    cube[4, 4] = np.nan
    np.save("in.npy", cube)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--nodata=250 --nodata=201", "--nodata"),
        ("--missing a.png -missing=b.png", "--missing"),
        ("--variable=a --variable=b", "--variable"),
        ("--set=rank=2 --set=rank=3", "--set=rank"),
    ],
)
def test_a_second_value_that_would_drop_the_first_is_refused(pltd, flags, name):
    done = pltd(*RESTORE, *flags.split())
    assert (done.returncode, f"{name} is given twice" in done.stderr) == (2, True)


def test_the_items_of_a_repeated_list_all_count(pltd):
    assert pltd(*RESTORE, "--keep_bands=1", "--keep_bands", "3").returncode == 0
    assert np.isnan(np.load("out.npy")[4, 4]).tolist() == [True, False, True]


def test_a_later_flag_overrides_a_flag_file(pltd):
    Path("usual.flags").write_text("--keep_bands=1\n--nodata=1")
    assert pltd(*RESTORE, "--flagfile=usual.flags", "--keep_bands=3", "--nodata=7").returncode == 0
    assert np.isnan(np.load("out.npy")[4, 4]).tolist() == [False, False, True]


def test_the_same_value_twice_and_a_later_method_are_taken(pltd):
    done = pltd("restore", "--method=gaussian", *RESTORE[1:], "--nodata=7", "--nodata=7")
    assert (done.returncode, "linear" in done.stderr) == (0, True)
