import subprocess
import sys

import numpy as np
import pytest

import desnow
from desnow import DesnowError
from desnow.geometry.boxes import Posed
from desnow.io.weights import find_weights, read_weights
from desnow.objects.classifier import decide
from desnow.objects.descriptor import _moments, _patch, both_ways, describe
from desnow.simulation.figures import put
from desnow.simulation.street import Thing, scan_street
from desnow.simulation.town import people
from desnow.training.augmentation import rotation
from tests.objects.towns import scan


@pytest.fixture(scope="module")
def person():
    street = scan_street(3)
    persons = street.objects[street.things == Thing.PERSON]
    return street.cloud.xyz[street.objects == np.bincount(persons).argmax()].astype(np.float64)


def test_a_person_is_named_with_probabilities_that_add_up(person):
    named = desnow.classify(person)
    assert named.label == next(iter(named.probabilities)) == "pedestrian"
    assert named.confidence == named.probabilities["pedestrian"] > 0.5
    assert (len(named.probabilities), sum(named.probabilities.values())) == (16, pytest.approx(1))


def test_cycles_are_named_ridden_or_not():
    random, labels = np.random.default_rng(0), []
    for index in range(20):
        thing = put(people.cycle(random, ridden=index % 2 == 0), (8, 0, 0), index, random)
        labels.append(desnow.classify(scan([thing], random).xyz).label)
    assert labels.count("cycle") >= 16


def test_heading_position_order_repeats_and_intensity_change_nothing(data):
    random = np.random.default_rng(0)
    for path in sorted((data / "sydney/objects").glob("*.bin"))[::12]:
        cloud = desnow.read(path)
        moved = cloud.xyz @ rotation(random.uniform(0, 360), 0) + (5e5, -4e6, 31)
        moved = random.permutation(np.vstack([moved, moved[::3]]))
        expected = desnow.classify(cloud).probabilities
        assert desnow.classify(moved).probabilities == pytest.approx(expected, abs=0.02), path.name


def test_the_second_end_is_described_as_the_mirrored_object_is(person):
    posed = Posed.of(person)
    np.testing.assert_allclose(both_ways(posed)[1], describe(posed.mirrored(0).points), atol=1e-5)


def test_the_box_of_a_car_seen_as_an_l():
    side, back = np.linspace(0, 4.4, 80), np.linspace(0, 1.8, 40)
    outline = np.vstack([np.column_stack([side, 0 * side]), np.column_stack([0 * back, back])])
    xyz = np.array([(x - 2.2, y - 0.9, z) for x, y in outline for z in (-0.7, 0, 0.7)])
    box = Posed.of(xyz @ rotation(35, 0).T + (10, -3, 1)).box
    assert box.size == pytest.approx((4.4, 1.8, 1.4), abs=0.1)
    assert box.centre == pytest.approx((10, -3, 1), abs=0.1)
    assert np.degrees(box.heading) == pytest.approx(35, abs=1.6)
    np.testing.assert_allclose(
        box.corners()[0], (10, -3, 1) + rotation(35, 0) @ (-2.2, -0.9, -0.7), atol=0.15
    )


def test_a_patchs_shape_agrees_with_numpys_eigenvectors():
    random = np.random.default_rng(0)
    for _ in range(20):
        points = random.normal(size=(3, 3)) @ random.normal(size=(3, 30))
        values, vectors = np.linalg.eigh(np.cov(points, bias=True))
        least, middle, most = np.sqrt(values)
        expected = (
            1 - middle / most,
            least / most,
            np.log(5 * least + 0.03),
            *abs(vectors[2, ::2]),
        )
        assert _patch(_moments(points, 0, 30, 0, np.inf)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("spread", [(0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 1, 0), (1e-9, 1e-9, 1e-9)])
def test_flat_and_tiny_shapes_have_finite_descriptors(spread):
    xyz = np.random.default_rng(0).random((50, 3)) * spread
    assert np.isfinite(describe(Posed.of(xyz).points)).all()
    assert np.isfinite(list(desnow.classify(xyz).probabilities.values())).all()


def test_odd_objects_get_a_clear_answer_or_error(person, street):
    three = desnow.classify(person[:3])
    assert (three.label, three.confidence) == ("unknown", 1)
    assert desnow.classify(np.vstack([person, [[np.nan, 0, 0]]])) == desnow.classify(person)
    for points, message in (
        (np.empty((0, 3)), "has no points"),
        (np.full((20, 3), np.nan), "finite coordinates"),
        (street.cloud, "find_objects"),
        (person * 1000, "in metres"),
    ):
        with pytest.raises(DesnowError, match=message):
            desnow.classify(points)
    with pytest.raises(DesnowError, match="names no objects"):
        desnow.classify(person, weights=find_weights("raynet", "default"))


@pytest.mark.parametrize(
    ("chances", "label"),
    [
        ({"pole": 0.4, "trunk": 0.35, "unknown": 0.25}, "unknown"),
        ({"car": 0.35, "van": 0.25, "unknown": 0.4}, "car"),
        ({"car": 0.3, "van": 0.1, "tree": 0.6, "unknown": 0}, "tree"),
    ],
)
def test_doubt_gives_unknown_unless_it_is_between_vehicles(chances, label):
    assert decide(chances, 0.5).label == label


def test_the_shipped_classifier_is_small_has_a_card_and_needs_no_pytorch():
    path = find_weights("classifier", "default")
    assert path.stat().st_size < 5e6
    assert {"data", "terms", "limits"} <= set(read_weights(path).card)
    program = (
        "import sys, numpy, desnow; desnow.classify(numpy.random.rand(99, 3));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_command_goes_on_past_a_bad_file(tmp_path, cli, person):
    desnow.write(tmp_path / "a.pcd", person)
    desnow.write(tmp_path / "b.pcd", np.empty((0, 3)))
    desnow.write(tmp_path / "c.npy", person[:3])
    assert [each["label"] for each in cli("classify", tmp_path / "a.pcd", "--json").json] == [
        "pedestrian"
    ]
    run = cli("classify", tmp_path)
    assert run.status == 1
    assert "b.pcd: the object has no points" in run.err
    assert [line.split()[1] for line in run.out.splitlines()] == ["Class", "pedestrian", "unknown"]
