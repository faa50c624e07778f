import itertools
import re
import shlex
import shutil
import webbrowser
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import typer

import desnow
from desnow.cli import app
from desnow.io.formats import save
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import Thing
from tests.batch.bags import Ros, padded_rows
from tests.objects.towns import write_boxed
from tests.packets import captures

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# What makes an example brief, or fit the synthetic sensor, by a pattern in its command.
ADDED = {
    r"train (raynet|restorer|detector)": "--examples 8 --epochs 1",
    r"train (polarnet|basic-segmenter|\S+gan)": "--epochs 1 --width 4 --depth 1",
    r"train classifier|cross-validate|voxnet-table": "--epochs 1",
    r"^thesis-tables": "--width 2 --sector 6 --share 0 --seeds 1",
    r"--seeds": "--seeds 1",
    r"^tune": "--trials 3",
    r"^(clean|evaluate) .*(cylinder3d|polarnet)": "--any-sensor",
    r" -o | --report ": "--overwrite",
}


def commands_of(page):
    """Those for a cluster or for ROS are left to the tests that start one."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    found = re.findall(r"(?:^|/|&& )desnow ([^#&\n]*)", blocks, re.MULTILINE)
    return [line.strip() for line in found if not re.search("--scheduler|^node", line)]


@pytest.fixture(scope="module")
def consecutive():
    frames = scan_sequence(3, Sensor(spinning(np.linspace(-18, 10, 32), 0.4)), traffic=False)
    return [desnow.simulate_snow(each.cloud, 1, seed=n).cloud for n, each in enumerate(frames)]


@pytest.fixture
def users_folder(tmp_path, monkeypatch, street, fall, consecutive):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        webbrowser, "open", lambda at: build_opener(ProxyHandler({})).open(at).read()
    )
    shutil.copytree(ROOT / "cards", "cards")
    for name in ("scan.pcd", "winter/1.bin", "in/1.bin", "wads-scans/1.bin"):
        desnow.write(name, fall.cloud)
    save(Path("map.laz"), fall.cloud, overwrite=False)
    for index, cloud in enumerate(consecutive):
        desnow.write(f"consecutive/{index}.bin", cloud)
    for name in ("clear.bin", "clear/2.bin"):
        desnow.write(name, street.cloud)
    for root in ("wads", "wads-download", "my-scans", "their-output"):
        for index, drive in enumerate((11, 28, 30)):
            desnow.write(f"{root}/{drive}/velodyne/0.bin", fall.cloud[index:])
            desnow.write_labels(f"{root}/{drive}/labels/0.label", 110 * fall.snow[index:])
    wide = fall.cloud.with_field("ring", np.zeros(len(fall.cloud), "u2"))
    columns = {name: wide[name] for name in wide.fields} | {"time": np.zeros(len(wide))}
    desnow.PointCloud.from_fields(columns).rows.tofile("scan.bin")
    for name, thing in (("car", Thing.VEHICLE), ("person", Thing.PERSON)):
        largest = np.bincount(street.objects[street.things == thing]).argmax()
        for path in (f"{name}.pcd", *(f"objects/{name}/{index}.pcd" for index in range(4))):
            desnow.write(path, street.cloud[street.objects == largest])
    captures.write(Path("drive.pcap"), captures.frames(captures.velodyne(1)))
    write_boxed(Path("boxed/0.pcd"))
    Path("sydney").symlink_to("objects")

    for kind, name in (("ros1", "drive.bag"), ("mcap", "ros2_bag")):
        ros = Ros(kind)
        mount = ros.transforms(("lidar", "lidar_top", (0, 0, 0), (0, 0, 0, 1)))
        scan = ros.cloud(padded_rows(fall.cloud.xyz))
        ros.write(Path(name), [("/tf_static", 1, mount), ("/lidar/points", 2, scan)])
    shutil.copy(next(Path("ros2_bag").glob("*.mcap")), "drive.mcap")


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, users_folder, cli):
    for line in commands_of(page):
        added = [more for pattern, more in ADDED.items() if re.search(pattern, line)]
        run = cli(*shlex.split(" ".join([line, *added])))
        assert run.status == 0, (line, run.err)


def test_the_node_takes_the_lines_that_need_ros():
    command = typer.main.get_command(app).commands["node"]
    lines = [
        re.findall(r"desnow node (/.*?|--ros.*?|\S+:=.*?)(?:#|`|$)", page.read_text(), re.M)
        for page in PAGES
    ]
    assert any(lines)
    for line in itertools.chain(*lines):
        assert not command.make_context("node", shlex.split(line)).args


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, users_folder, fall):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(example, {})
    assert 0 < len(desnow.read("clean.pcd")) < len(fall.cloud)


def test_the_examples_with_sequences_run(users_folder, capsys):
    for page in ("docs/simulator.md", "docs/audit.md"):
        for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(example, {})
    assert len(list(Path("street").iterdir())) == 5
    assert capsys.readouterr().out.startswith("raynet 9")


def test_the_example_of_ones_own_method_runs(users_folder, capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/methods.md").read_text(), re.DOTALL
    )
    exec(example, {})
    assert float(capsys.readouterr().out) > 0
    assert Path("compared.html").is_file()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, (page.name, target, anchor)
