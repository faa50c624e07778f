"""Clouds that are not what the default expects: thinned, in other units, or with a pose."""

from dataclasses import replace

import numpy as np
import pytest

import desnow
from desnow.training.thinning import voxel_grid


def cleaned(cli, tmp_path, cloud, *options, name="scan.pcd"):
    desnow.write(tmp_path / name, cloud)
    output = tmp_path / f"out-{name}"
    run = cli("clean", tmp_path / name, "-o", output, "--overwrite", *options)
    return run, desnow.read(output) if run.status == 0 else None


def test_a_folder_of_thinned_scans_gets_one_note_also_when_resumed(cli, tmp_path, street):
    for size in (0.3, 0.4, 0.5):
        desnow.write(tmp_path / "in" / f"{size}.pcd", voxel_grid(street.cloud.xyz, size)[0])
    for _ in range(2):
        summary = cli("clean", tmp_path / "in", "-o", tmp_path / "out", "--json").json
        (note,) = summary["notes"]
        assert summary["removed"] == 0
        assert "0.3.pcd and 2 more: nothing was removed" in note
        assert "Clean before thinning" in note
    assert summary["resumed"] == 3


def test_removing_over_a_third_is_remarked(cli, tmp_path, street):
    run, kept = cleaned(cli, tmp_path, street.cloud, "-m", "ror:radius=0.05")
    assert len(kept) < len(street.cloud) * 2 / 3
    assert "ror removed over a third" in run.err
    assert "third" not in cleaned(cli, tmp_path, street.cloud, "-m", "ror")[0].err


@pytest.mark.parametrize(("units", "metres"), [("ft", 0.3048), ("mm", 0.001), ("cm", 0.01)])
def test_other_units_are_named_and_then_cleaned_alike(cli, tmp_path, fall, units, metres):
    xyz = fall.cloud.xyz.astype(np.float64)
    run, _ = cleaned(cli, tmp_path, xyz / metres)
    assert "--units" in run.err
    assert "--origin" not in run.err
    assert run.status == (units != "ft")

    _, expected = cleaned(cli, tmp_path, xyz, "--restore")
    origin = np.array([1, 2, 3]) / metres
    options = "--units", units, "--origin", ",".join(map(str, origin)), "--restore"
    run, kept = cleaned(cli, tmp_path, xyz / metres + origin, *options)
    assert "note" not in run.err
    np.testing.assert_allclose((kept.xyz - origin) * metres, expected.xyz, atol=1e-4)


def test_the_simulator_keeps_the_clouds_units(street, fall):
    in_feet = desnow.PointCloud.from_fields(
        {name: street.cloud[name] / np.float64(0.3048) for name in street.cloud.fields}
    )
    made = desnow.simulate_snow(replace(in_feet, units="ft"), 1.5, seed=1)
    ranges = [np.linalg.norm(each.cloud.xyz[each.snow], axis=1).mean() for each in (made, fall)]
    assert ranges[0] * 0.3048 == pytest.approx(ranges[1], rel=0.03)


@pytest.mark.parametrize("name", ["scan.pcd", "scan.ply"])
@pytest.mark.parametrize("viewpoint", [(8, 4, 0), (0, 0, 1.8), (500, -300, 20)])
def test_a_viewpoint_counts_only_if_the_points_were_moved_there(
    cli, tmp_path, fall, viewpoint, name
):
    xyz = fall.cloud.xyz.astype(np.float64)
    expected = xyz[~desnow.detect(xyz)]
    for shift in ((0, 0, 0), viewpoint):
        cloud = replace(desnow.PointCloud.from_array(xyz + shift), origin=viewpoint)
        run, kept = cleaned(cli, tmp_path, cloud, name=name)
        np.testing.assert_allclose(kept.xyz - shift, expected, atol=1e-9)
        assert kept.origin == pytest.approx(viewpoint)
        assert ("viewpoint was ignored" in run.err) == (shift != viewpoint)


def test_a_given_origin_is_never_doubted(fall):
    wrong = desnow.score(fall.cloud, origin=(0, 0, 1.8))
    assert (wrong != desnow.score(fall.cloud)).any()
