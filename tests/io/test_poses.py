import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import desnow
from desnow.io.poses import read_poses


def test_the_cameras_poses_become_the_lidars(tmp_path):
    to_camera, *poses = matrices = np.tile(np.eye(4), (4, 1, 1))
    matrices[:, :3, :3] = Rotation.random(4, random_state=0).as_matrix()
    matrices[:, :3, 3] = np.random.default_rng(0).normal(size=(4, 3))
    of_camera = to_camera @ poses @ np.linalg.inv(to_camera)
    path, calibration = tmp_path / "poses.txt", tmp_path / "calib.txt"
    np.savetxt(path, of_camera[:, :3].reshape(3, 12))
    calibration.write_text("P0: 7 0 6 0 0 7 1 0 0 0 1 0\n")
    np.testing.assert_array_equal(read_poses(path, 3), of_camera[:, :3])
    calibration.write_text(f"P0: 7\r\nTr: {' '.join(map(str, to_camera[:3].flat))}\r\n")
    np.testing.assert_allclose(read_poses(path, 3), matrices[1:, :3], atol=1e-12)
    calibration.write_text("Tr:" + " 0" * 12)
    with pytest.raises(desnow.DesnowError, match=r"calib\.txt: Tr: must hold a rotation"):
        read_poses(path, 3)
