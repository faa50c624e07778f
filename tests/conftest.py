import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import settings

import desnow
from benchmarks.common import DATA
from desnow.cli import main
from desnow.geometry.merged_clouds import merge
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_street

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public scans, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip("no real data; set DESNOW_DATA")
    return DATA


@pytest.fixture(scope="session")
def street():
    """A small clear scan."""
    return scan_street(1, Sensor(spinning(np.linspace(-18, 10, 24), 0.4)))


@pytest.fixture(scope="session")
def fall(street):
    """The same scan in snow."""
    return desnow.simulate_snow(street.cloud, 1.5, seed=1)


@pytest.fixture(scope="session")
def pair(fall):
    """That scan and a second sensor's in a vehicle's frame, with a `sensor` field and origins."""
    second = scan_street(1, Sensor(spinning(np.linspace(-15, 8, 16), 0.4))).cloud
    scans = {(1.3, 0, 1.9): fall.cloud, (4.2, -1, 0.8): desnow.simulate_snow(second, seed=2).cloud}
    return merge(
        [
            replace(desnow.PointCloud.from_array(scan.xyz + np.float32(place)), origin=place)
            for place, scan in scans.items()
        ]
    )


@pytest.fixture
def dataset(tmp_path, street):
    """Drives 11 and 12, of two labelled scans each."""
    for seed in range(4):
        drive = tmp_path / "dataset" / "sequences" / str(11 + seed // 2)
        made = desnow.simulate_snow(street.cloud, 1.5, seed=seed)
        desnow.write(drive / "velodyne" / f"{seed:06d}.bin", made.cloud)
        desnow.write_labels(drive / "labels" / f"{seed:06d}.label", np.where(made.snow, 110, 40))
    return tmp_path / "dataset"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Run(ended.value.code, *capsys.readouterr())

    return run
