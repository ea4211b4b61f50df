import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.output import atomic_path, write_json, write_text


@pytest.fixture
def earlier(tmp_path):
    write_text(tmp_path / "summary.csv", "earlier")
    return tmp_path / "summary.csv"


@pytest.mark.parametrize(
    ("accident", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_ctrl_c_leaves_only_the_earlier_file(earlier, accident, raised):
    with pytest.raises(raised), atomic_path(earlier) as partial:
        partial.write_bytes(b"ha")
        raise accident
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_bytes() == b"earlier"


def test_a_killed_writer_leaves_the_earlier_file(earlier):
    script = (
        "import sys; from monai_retina.files.output import atomic_path\n"
        "with atomic_path(sys.argv[1]) as partial:\n"
        "    partial.write_bytes(b'ha'); print('writing', flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, earlier], stdin=-1, stdout=-1) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
    assert earlier.read_bytes() == b"earlier"
    assert [path for path in earlier.parent.iterdir() if not path.name.startswith(".partial")] == [earlier]


def test_json_is_standard(tmp_path):
    write_json(tmp_path / "a.json", {"matrix": np.eye(2), "fit": np.float32("nan"), "file": Path("a")})
    assert json.loads((tmp_path / "a.json").read_bytes()) == {"matrix": [[1, 0], [0, 1]], "fit": None, "file": "a"}
