import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import desnow
from tests.batch.bags import Ros, drive, padded_rows


def check(*arguments):
    command = [sys.executable, "-m", "tests.compute.warm_runs", *arguments]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert not ended.returncode, ended.stderr


@pytest.mark.parametrize("method", ["raynet", "dsor", "lior-dror"])
def test_a_warm_cleaner_compiles_nothing_for_any_cloud(pair, tmp_path, method):
    fields = {name: pair[name] for name in pair.fields} | {"intensity": np.zeros(len(pair), "u1")}
    np.save(tmp_path / "pair.npy", desnow.PointCloud.from_fields(fields).rows)
    check("stream", tmp_path / "pair.npy", method)


def test_a_warm_tracker_compiles_nothing(street, tmp_path):
    np.save(tmp_path / "street.npy", street.cloud.xyz)
    check("tracking", tmp_path / "street.npy")


@pytest.mark.filterwarnings("ignore:.*rounds x, y, z")
def test_compiling_ahead_leaves_nothing_for_the_commands(fall, pair, tmp_path):
    desnow.write(scan := tmp_path / "scan.bin", fall.cloud)
    desnow.write(merged := tmp_path / "merged.las", pair)
    ros = Ros("ros1")
    bag = ros.write(tmp_path / "drive.bag", drive(ros, padded_rows(fall.cloud.xyz)))
    check(
        "commands",
        f"clean {scan} -o {tmp_path}/1.pcd --restore",
        f"clean {scan} -o {tmp_path}/2.pcd -m lior-dror",
        f"clean {merged} -o {tmp_path}/3.las --restore",
        f"clean {bag} -o {tmp_path}/4.bag --restore",
        f"classify --scene {scan}",
        f"classify --scene {merged}",
        f"view {scan} -o {tmp_path}/5.html",
        f"view {merged} -o {tmp_path}/6.png -m dsor",
    )
