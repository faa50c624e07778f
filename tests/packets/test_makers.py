"""The points are those that each maker's own decoder gives."""

import json
import struct

import numpy as np
import pytest
import velodyne_decoder
from rosbags.highlevel import AnyReader
from scipy.spatial import cKDTree

import desnow
from desnow.io.packets import ouster_metadata
from desnow.io.packets.lidar import Packet
from desnow.io.packets.ouster import Ouster
from tests.packets import captures
from tests.packets.captures import scans_in, with_packets


def assert_as_in_sdk(sdk, info, frame, clouds):
    for cloud, suffix in zip(clouds, ("", "2"), strict=False):
        xyz = sdk.core.XYZLut(info)(frame.field("RANGE" + suffix))
        assert abs(cloud.xyz - sdk.core.destagger(info, xyz).reshape(-1, 3)).max() < 1e-3
        assert cloud.grid == xyz.shape[:2]
        assert np.array_equal(cloud["ring"], np.arange(len(cloud)) // frame.w)
        signal = "SIGNAL" if frame.has_field("SIGNAL") else "REFLECTIVITY"
        names = {"range": "RANGE", "intensity": signal, "reflectivity": "REFLECTIVITY"}
        images = {name: frame.field(theirs + suffix) for name, theirs in names.items()}
        images |= {"ambient": frame.field("NEAR_IR")} if frame.has_field("NEAR_IR") else {}
        images["t"] = np.tile(frame.timestamp - frame.timestamp.min(), (frame.h, 1))
        for name, image in images.items():
            assert np.array_equal(cloud[name], sdk.core.destagger(info, image).ravel()), name
    assert len(clouds) == 1 + frame.has_field("RANGE2")


def batched(sdk, info, packets):
    frame, batch = sdk.core.LidarFrame(info), sdk.core.FrameBatcher(info)
    for data in packets:
        packet = sdk.core.LidarPacket(sdk.core.PacketFormat(info))
        packet.buf[:], packet.host_timestamp = np.frombuffer(data, np.uint8), 1
        batch.batch(packet, frame)
    return frame


def test_ousters_captures(data, sdk):
    paths = [*data.glob("packets/ouster/*.pcap"), *data.glob("packets/ouster/*.osf")]
    assert len(paths) == 5
    for path in paths:
        kind = sdk.osf.OsfFrameSetSource if path.suffix == ".osf" else sdk.pcap.PcapFrameSetSource
        source, (found, notes) = kind(str(path)), scans_in(path)
        assert not notes
        for frames, *clouds in zip(source, *found.values(), strict=True):
            assert_as_in_sdk(sdk, source.sensor_info[0], frames[0], clouds)


def test_ousters_bag(data, sdk):
    with AnyReader([path := data / "packets/ouster/512x10_raw.bag"]) as bag:
        stored = [(c.topic, bag.deserialize(raw, c.msgtype)) for c, _, raw in bag.messages()]
    (info,) = (sdk.core.SensorInfo(m.data) for topic, m in stored if "metadata" in topic)
    frame = batched(sdk, info, [m.buf.tobytes() for topic, m in stored if "lidar" in topic])
    assert_as_in_sdk(sdk, info, frame, scans_in(path)[0]["/os_node0/points"])


@pytest.mark.parametrize("profile", [*ouster_metadata._PROFILES, "FUSA header", "first firmware"])
def test_every_profile_of_ousters(sdk, profile):
    """Random bytes, so that a value that is read from the wrong bits shows."""
    stated = captures.ouster_metadata(profile, serial=0)
    if profile == "FUSA header":
        stated = captures.ouster_metadata(serial=0, header_type="FUSA")
        stated["beam_to_lidar_transform"] = [1, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1, 20, 0, 0, 0, 1]
    elif profile == "first firmware":
        stated = {key: stated[key] * 2 for key in ("beam_altitude_angles", "beam_azimuth_angles")}
        stated |= {"lidar_mode": "1024x10", "prod_line": "OS-1-64"}
    info, about = sdk.core.SensorInfo(json.dumps(stated)), ouster_metadata.parse(json.dumps(stated))
    assert about.packet_size == sdk.core.PacketFormat(info).lidar_packet_size
    random, packets = np.random.default_rng(0), []
    for number in range(about.columns // 16):
        columns = random.integers(256, size=(16, about.column_size), dtype=np.uint8)
        for column, own in enumerate(columns, start=16 * number):
            struct.pack_into("<QHH", own, 0, 7 + 999 * column, column, 1)
            own[-4:] = 255 if about.header == "LEGACY" else own[-4:]
        header = b"\1".ljust(32, b"\0")[: about.header_size]
        packets.append(header + columns.tobytes() + bytes(about.header_size))
    sensor = Ouster(about)
    (turn,) = sensor.sorter().add([Packet(0, each) for each in packets])
    assert_as_in_sdk(sdk, info, batched(sdk, info, packets), sensor.clouds(turn)[1])


def test_velodynes_capture_among_its_gps_packets(data):
    path = data / "packets/velodyne/sample_velodyne_vlp16_gps.pcap"
    (found, notes), config = scans_in(path), velodyne_decoder.Config(timestamp_first_packet=True)
    theirs = velodyne_decoder.read_pcap(path, config, as_pcl_structs=True)
    assert not notes
    for cloud, (_, points) in zip(found["/velodyne/points"], theirs, strict=True):
        for name in points.dtype.names:
            assert np.array_equal(cloud[name], points[name]), name


@pytest.mark.parametrize("name", ["vlp16", "vlp32"])
def test_velodynes_bags(data, name):
    ros, path = with_packets("sqlite"), data / "packets/velodyne" / name
    ((_, clouds),) = scans_in(path)[0].items()
    decoder = velodyne_decoder.ScanDecoder(velodyne_decoder.Config(max_range=400))
    with AnyReader([path], default_typestore=ros.store) as bag:
        for cloud, (connection, _, raw) in zip(clouds, bag.messages(), strict=True):
            stored = bag.deserialize(raw, connection.msgtype).packets
            packets = [
                velodyne_decoder.VelodynePacket(e.stamp.sec, e.data.tobytes()) for e in stored
            ]
            _, points = decoder.decode(velodyne_decoder.PacketVector(packets))
            assert np.array_equal(cloud.xyz, points[:, :3])
    if name == "vlp32":  # Autoware cuts its turns elsewhere, and corrects azimuths its own way.
        autowares = desnow.read(path.with_name("vlp32_as_decoded.pcd")).xyz
        gaps = cKDTree(np.vstack([each.xyz for each in clouds[:2]])).query(autowares)[0]
        assert (np.percentile(gaps, [50, 99, 100]) < [0.01, 0.03, 0.2]).all()


def test_an_hdl64_brings_its_calibration_in_its_packets(tmp_path):
    lasers = [struct.pack("<B9h2B7x", n, 200 - 40 * n, *[0] * 8, 0, 255) for n in range(64)]
    status = iter((b"UNIT#\0\0" + b"".join(lasers)[:-7] + b"\1" * 26 + b"\x1c\7") * 2)
    blocks, packets = np.ones((12, 50), "<u2") * 0x0909, []
    blocks[:, 0] = [0xEEFF, 0xDDFF] * 6
    for number in range(4200):
        blocks[:, 1] = (6 * number + np.arange(12) // 2) * 17 % 36000
        kind = b"HMSDNYGTV1234567"[number % 16]
        tail = struct.pack("<IBB", 288 * number, kind, next(status) if kind < 65 else 1)
        packets.append((captures.START + 288e-6 * number, blocks.tobytes() + tail))
    path = captures.write(tmp_path / "long.pcap", captures.frames(packets))
    theirs = next(velodyne_decoder.read_pcap(path)).points
    assert np.array_equal(scans_in(path)[0]["/velodyne/points"][0].xyz, theirs[:, :3])
    with pytest.raises(desnow.DesnowError, match="HDL-64E whose calibration"):
        scans_in(captures.write(tmp_path / "short.pcap", captures.frames(packets[:900])))
