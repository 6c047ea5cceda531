import numpy as np
import pytest

CLEAN = "--images=my photo.npy\n--sampling_rates=0.2,0.5\n--methods=linear\n"


@pytest.fixture
def listing(pltd, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("my photo.npy", photo)

    def of(content):
        (tmp_path / "grid.flags").write_bytes(content)
        return pltd("sweep", "--flagfile=grid.flags", "--dry_run")

    return of


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \t\n\n  "),
        CLEAN.strip(),
        "# a note\n" + CLEAN.replace("linear", "linear  # why"),
        CLEAN.replace("my photo.npy", '"my photo.npy"'),
        CLEAN.replace("=", " = ").replace(",", ", "),
        CLEAN.replace("=", " "),
    ],
)
def test_a_flag_file_as_people_save_it_reads_like_a_clean_one(listing, text):
    expected = listing(CLEAN.encode()).stdout
    assert "2 jobs, 2 to fit" in expected
    assert listing(text.encode()).stdout == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (CLEAN.replace("\n", " ").encode(), "one flag"),
        (b"--flagfile=grid.flags", "includes itself"),
        (b"--flagfile=absent.flags", "No such file"),
    ],
)
def test_an_unreadable_flag_file_names_the_cause(listing, content, cause):
    done = listing(content)
    assert done.returncode == 2
    assert cause in done.stderr
