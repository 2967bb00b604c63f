"""Saving and loading, and `python -m trnarray run`."""

import gzip

import numpy as np
import pytest
from support import assert_same, device_only

import trnarray as xp

VALUES = np.arange(6.0).reshape(2, 3)


def test_npy_files_are_numpys(anywhere, tmp_path):
    xp.save(tmp_path / "ours", device_only(VALUES).T)
    assert_same(np.load(tmp_path / "ours.npy"), VALUES.T)
    np.save(tmp_path / "theirs", VALUES.astype(">f8"))
    x = xp.load(tmp_path / "theirs.npy")
    assert x.device == anywhere
    assert_same(x, VALUES)


def test_a_mapped_file_takes_writes(anywhere, tmp_path):
    np.save(tmp_path / "a", VALUES)
    x = xp.load(tmp_path / "a.npy", mmap_mode="r+")
    x += 1
    assert_same(np.load(tmp_path / "a.npy"), VALUES + 1)


def test_a_mapped_big_endian_file_takes_writes(anywhere, tmp_path):
    np.save(tmp_path / "a", VALUES.astype(">f8"))
    x = xp.load(tmp_path / "a.npy", mmap_mode="r+")
    x += xp.sqrt(x * x)
    assert_same(np.load(tmp_path / "a.npy"), (2 * VALUES).astype(">f8"))


@pytest.mark.parametrize("savez", [xp.savez, xp.savez_compressed, np.savez])
def test_npz_files_are_numpys(anywhere, tmp_path, savez):
    x = device_only(VALUES)
    savez(tmp_path / "a", x, total=x.sum(), names=np.array(["a", "b"]))
    with np.load(tmp_path / "a.npz") as theirs:
        assert_same(theirs["arr_0"], VALUES)
    with xp.load(tmp_path / "a.npz") as ours:
        assert sorted(ours.files) == ["arr_0", "names", "total"] and "names" in ours
        assert ours["total"] == 15 and ours["arr_0"].device == anywhere
        assert ours["names"].tolist() == ["a", "b"]


def test_text_files(anywhere, tmp_path):
    path = tmp_path / "a.csv"
    xp.savetxt(path, device_only(VALUES), "%g", ",", newline="\r\n", header="x,y,z")
    assert path.read_bytes() == b"# x,y,z\r\n0,1,2\r\n3,4,5\r\n"
    assert_same(xp.loadtxt(path, delimiter=",", unpack=True), VALUES.T)
    assert_same(xp.genfromtxt(["1,,3"], delimiter=","), [1, np.nan, 3])


def test_bfloat16_is_refused_before_the_file_is_touched(tmp_path):
    np.save(tmp_path / "a", VALUES)
    with pytest.raises(TypeError, match="bfloat16"):
        xp.save(tmp_path / "a", xp.ones(2, xp.bfloat16))
    assert_same(np.load(tmp_path / "a.npy"), VALUES)


@pytest.mark.parametrize("read", [xp.loadtxt, xp.genfromtxt])
def test_a_spreadsheets_table_is_read_whole(tmp_path, read):
    (tmp_path / "a.csv").write_text("0,1,2\n3,4,5\n\n", encoding="utf-8-sig", newline="\r\n")
    assert_same(read(tmp_path / "a.csv", delimiter=","), VALUES)


def test_a_table_with_names_or_gaps_is_numpys(tmp_path):
    (tmp_path / "a.csv").write_text("time,flux\n0,1.5\n1,\n", encoding="utf-8-sig")
    table = xp.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True, usemask=True)
    assert (xp.sum(table["time"]), xp.mean(table["flux"])) == (1, 1.5)


@pytest.mark.parametrize("read", [xp.loadtxt, xp.genfromtxt])
def test_a_spreadsheets_error_is_not_taken_for_a_comment(tmp_path, read):
    with gzip.open(tmp_path / "a.csv.gz", "wt") as file:
        file.write("# a comment, #N/A\n1,2\n#DIV/0!,4\n")
    with pytest.raises(ValueError, match=r"line 3 .* #DIV/0!"):
        read(tmp_path / "a.csv.gz", delimiter=",")
    assert read(tmp_path / "a.csv.gz", delimiter=",", comments="#").tolist() == [1, 2]
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "none.csv")
