"""Saving and loading, and `python -m trnarray run`."""

import subprocess
import sys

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


def test_a_mapped_big_endian_file_can_be_read(anywhere, tmp_path):
    np.save(tmp_path / "a", VALUES.astype(">f8"))
    assert_same(xp.load(tmp_path / "a.npy", mmap_mode="r"), VALUES)
    with pytest.raises(ValueError, match="byte order"):
        xp.load(tmp_path / "a.npy", mmap_mode="r+")


@pytest.mark.parametrize("savez", [xp.savez, xp.savez_compressed, np.savez])
def test_npz_files_are_numpys(anywhere, tmp_path, savez):
    x = device_only(VALUES)
    savez(tmp_path / "a", x, total=x.sum(), names=np.array(["a", "b"]))
    with np.load(tmp_path / "a.npz") as theirs:
        assert_same(theirs["arr_0"], VALUES)
    with xp.load(tmp_path / "a.npz") as ours:
        assert sorted(ours.files) == ["arr_0", "names", "total"] and "names" in ours
        assert ours["total"] == 15 and ours["arr_0"].device == anywhere
        with pytest.raises(TypeError, match="<U1"):
            ours["names"]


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


def run(*arguments):
    command = [sys.executable, "-m", "trnarray", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_run_sets_scipys_switch_and_prints_the_profile(tmp_path):
    (tmp_path / "beside.py").write_text("import trnarray as np\n")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, scipy.fft\n"
        "from beside import np\n"
        "y = np.median(abs(scipy.fft.fft(np.ones(4))))\n"
        "print(__name__, sys.argv[1:], repr(scipy.fft.fft(np.ones(1))[0].real))\n"
        "sys.exit(3)\n"
    )
    done = run("--device", "sim", script, "--device", "mine")
    assert done.returncode == 3
    assert done.stdout == "__main__ ['--device', 'mine'] Array(1., device='sim')\n"
    row = next(line for line in done.stderr.splitlines() if line.startswith("script.py:3 median"))
    assert "host" in row and "no kernel" in row


def test_run_names_a_missing_script(tmp_path):
    done = run(tmp_path / "none.py")
    assert done.returncode == 2 and "none.py" in done.stderr and "Traceback" not in done.stderr
