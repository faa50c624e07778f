"""Other libraries' clouds, made with those libraries, give what a NumPy array gives."""

import subprocess
import sys

import numpy as np
import pytest

import desnow
from desnow import DesnowError

COLUMNS = ["x", "y", "z", "intensity"]


@pytest.fixture(scope="module")
def table(fall):
    return np.column_stack([fall.cloud.xyz, fall.cloud.intensity])


@pytest.fixture(scope="module")
def snow(table):
    found = desnow.detect(table)
    assert found.sum() > 100
    return found


def test_an_open3d_cloud_keeps_its_colours_and_normals(table, tmp_path):
    o3d = pytest.importorskip("open3d")
    xyz = table[:, :3].astype(np.float64)
    colours, normals = np.random.default_rng(0).random((2, len(xyz), 3))
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(xyz))
    assert desnow.clean(cloud).cloud.fields == ("x", "y", "z")
    cloud.colors, cloud.normals = map(o3d.utility.Vector3dVector, (colours, normals))

    result = desnow.clean(cloud)
    assert np.array_equal(result.snow, desnow.detect(xyz))
    assert np.array_equal(result.cloud["green"], colours[~result.snow, 1])
    assert np.array_equal(result.cloud["normal_z"], normals[~result.snow, 2])

    with pytest.warns(desnow.DesnowWarning, match="rounds red"):
        desnow.write(tmp_path / "scan.ply", cloud)
    written = o3d.io.read_point_cloud(str(tmp_path / "scan.ply"))
    assert np.array_equal(written.points, xyz)
    assert np.allclose(written.colors, colours, atol=1 / 255)


def test_an_open3d_tensor_cloud_keeps_its_attributes(table, snow):
    o3d = pytest.importorskip("open3d")
    cloud = o3d.t.geometry.PointCloud(o3d.core.Tensor(table[:, :3]))
    cloud.point.intensity = o3d.core.Tensor(table[:, 3:])
    cloud.point.ring = o3d.core.Tensor(np.arange(len(table), dtype=np.int32)[:, None])
    result = desnow.clean(cloud)
    assert result.cloud.fields == (*COLUMNS, "ring")
    assert np.array_equal(result.cloud["ring"], np.flatnonzero(~snow))
    assert np.array_equal(desnow.detect(o3d.core.Tensor(table)), snow)
    assert len(desnow.restore(cloud, o3d.core.Tensor(snow))) == len(desnow.restore(table, snow))
    assert len(desnow.detect(o3d.t.geometry.PointCloud())) == 0


@pytest.mark.parametrize("kind", ["float32", "float64", "float16", "bfloat16"])
def test_a_pytorch_tensor_may_have_gradients_and_any_precision(table, kind):
    torch = pytest.importorskip("torch")
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    tensor = torch.tensor(table, dtype=getattr(torch, kind), device=device, requires_grad=True)
    same = np.array(tensor.tolist(), np.float64 if kind == "float64" else np.float32)
    snow = desnow.detect(tensor, origin=torch.zeros(3, device=device, requires_grad=True))
    assert np.array_equal(snow, desnow.detect(same))
    restored = desnow.restore(tensor, torch.tensor(snow, device=device))
    assert np.array_equal(restored.rows, desnow.restore(same, snow).rows)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_is_read_by_its_names_and_keeps_its_columns(table, snow, library, tmp_path):
    names = np.array([f"row {index}" for index in range(len(table))])
    times = np.arange(len(table)) + 2**60
    frame = pytest.importorskip(library).DataFrame(
        {"time": times, "name": names, **dict(zip(COLUMNS[::-1], table.T[::-1], strict=True))}
    )
    kept = desnow.clean(frame).cloud
    assert np.array_equal(kept["time"], times[~snow])
    assert kept["name"].tolist() == names[~snow].tolist()

    restored = desnow.clean(frame, restore=True).cloud
    assert restored["restored"].sum() == len(desnow.restore(table, snow)) > 0
    assert restored["name"][restored["restored"] == 0].tolist() == names[~snow].tolist()
    assert np.array_equal(desnow.simulate_snow(frame).snow, desnow.simulate_snow(table).snow)
    near = np.flatnonzero(np.linalg.norm(table[:, :3], axis=1) < 8).tolist()
    part = frame.iloc[near] if library == "pandas" else frame[near]
    assert desnow.classify(part) == desnow.classify(table[near])

    desnow.write(tmp_path / "scan.csv", frame)
    assert desnow.read(tmp_path / "scan.csv")["name"].tolist() == names.tolist()


def test_an_arrow_table_and_a_dict_are_read_by_their_names(table, snow):
    arrow = pytest.importorskip("pyarrow")
    columns = {"name": ["a"] * len(table), **dict(zip(COLUMNS[::-1], table.T[::-1], strict=True))}
    whole = arrow.table(columns)
    for given in (
        columns,
        arrow.record_batch(columns),
        arrow.concat_tables([whole[:9], whole[9:]]),
    ):
        assert np.array_equal(desnow.detect(given), snow)
    assert len(desnow.restore(whole, arrow.array(snow))) == len(desnow.restore(table, snow))


def test_a_cloud_turns_back_into_an_array_or_a_tensor(table):
    cloud = desnow.PointCloud.from_array(table)
    assert np.array_equal(np.asarray(cloud), table)
    assert np.asarray(cloud).dtype == table.dtype
    assert np.array_equal(pytest.importorskip("torch").from_dlpack(cloud), table)
    mixed = desnow.PointCloud.from_fields(
        {"ring": [7], "name": ["a"], "reflectivity": [4], "z": [3.0], "y": [2.0], "x": [1.0]}
    )
    assert np.asarray(mixed, np.float32).tolist() == [[1, 2, 3, 4, 7]]
    assert mixed.to_array(["ring", "x"]).tolist() == [[7, 1]]
    with pytest.raises(DesnowError, match="numeric"):
        mixed.to_array(["name"])


def test_an_image_of_points_gives_images(table):
    flat = table[: len(table) // 24 * 24]
    image, snow = flat.reshape(24, -1, 4), desnow.detect(flat).reshape(24, -1)
    records = desnow.PointCloud.from_array(flat).rows.reshape(24, -1)
    for found in (desnow.detect(image), desnow.load_method().detect(records)):
        assert np.array_equal(found, snow)
    assert np.array_equal(desnow.score(image) > 0.5, snow)
    assert len(desnow.restore(image, snow)) == len(desnow.restore(flat, snow.ravel()))
    cleaned = np.asarray(desnow.PointCloud.from_array(image).without(snow))
    assert np.array_equal(np.isnan(cleaned[..., 0]), snow)
    for array, message in ((image.transpose(2, 0, 1), "transposing"), ([flat, flat], "batch")):
        with pytest.raises(DesnowError, match=message):
            desnow.detect(array)


def test_a_data_frame_with_other_names_is_refused_and_one_with_none_is_a_table(table, snow):
    pandas = pytest.importorskip("pandas")
    with pytest.raises(DesnowError, match="x, y and z"):
        desnow.detect(pandas.DataFrame(table, columns=["time", "east", "north", "up"]))
    assert np.array_equal(desnow.detect(pandas.DataFrame(table)), snow)


def test_a_missing_value_in_a_data_frame_is_a_missing_echo(table):
    frame = pytest.importorskip("pandas").DataFrame(table, columns=COLUMNS).astype("Float32")
    frame.loc[0, "x"] = None
    assert np.array_equal(desnow.detect(frame), [False, *desnow.detect(table[1:])])


def test_python_objects_in_a_field_come_through(table, snow):
    notes = np.array([None, *range(1, len(table))])
    cloud = desnow.PointCloud.from_fields(
        dict(zip(COLUMNS, table.T, strict=True)) | {"note": notes}
    )
    kept = desnow.clean(cloud, restore=True).cloud
    assert kept["note"][kept["restored"] == 0].tolist() == notes[~snow].tolist()


def test_a_record_array_keeps_its_fields(table, snow):
    records = np.rec.fromarrays([np.arange(len(table)), *table.T], names=["index", *COLUMNS])
    assert np.array_equal(desnow.clean(records).cloud["index"], np.flatnonzero(~snow))
    assert desnow.clean(records, restore=True).cloud["restored"].any()


def test_none_of_those_libraries_is_imported():
    program = (
        "import sys, desnow; desnow.clean([[1, 2, 3]]);"
        "assert not {'open3d', 'torch', 'pandas', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
