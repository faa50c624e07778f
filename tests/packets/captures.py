"""Sensors' packets made in code, and captures of them that dpkt writes."""

import json
import struct

import dpkt
import numpy as np
from rosbags.typesys import get_types_from_msg

from desnow.io.recordings import open_recording
from desnow.io.ros.decoding import decode_cloud, holds_clouds
from tests.batch.bags import Ros

START = 1_700_000_000.0
VELODYNE_PACKETS = 76  # In a turn of a VLP-16 at 10 Hz.
BEAMS, COLUMNS = 32, 512
OUSTER_PACKETS = COLUMNS // 16


def yard(elevations, random):
    """Ranges in a round yard with a flat floor, of which one in fifty ends at a flake."""
    ranges = np.minimum(12 / np.cos(elevations), 1.8 / np.maximum(-np.sin(elevations), 1e-3))
    is_flake = random.random(ranges.shape) < 0.02
    return np.where(is_flake, random.uniform(1, 4, ranges.shape), ranges), ranges


def velodyne(turns=3, seed=0, model=0x22, clock=3_599_900_000):
    """A VLP-16's packets with their times. Its clock passes the top of the hour."""
    random, packets = np.random.default_rng(seed), []
    elevations = np.radians(np.tile(np.arange(16).reshape(2, 8).T.ravel() * 2 - 15, (12, 2)))
    for number in range(turns * VELODYNE_PACKETS):
        blocks = np.zeros(12, [("bank", "<u2"), ("azimuth", "<u2"), ("echoes", "<u2,u1", 32)])
        blocks["bank"] = 0xEEFF
        blocks["azimuth"] = (12 * number + np.arange(12)) * 39.81 % 36000
        blocks["echoes"]["f0"], blocks["echoes"]["f1"] = yard(elevations, random)[0] / 0.002, 9
        elapsed = round(1327.1 * number)
        tail = struct.pack("<IBB", (clock + elapsed) % 3_600_000_000, 0x37, model)
        packets.append((START + elapsed / 1e6, blocks.tobytes() + tail))
    return packets


def ouster_metadata(profile="RNG19_RFL8_SIG16_NIR16_DUAL", serial=991234, **more):
    return {
        "beam_altitude_angles": np.linspace(15, -15, BEAMS).tolist(),
        "beam_azimuth_angles": [3.0, 1.0, -1.0, -3.0] * (BEAMS // 4),
        "lidar_origin_to_beam_origin_mm": 15.8,
        "lidar_to_sensor_transform": [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 36.18, 0, 0, 0, 1],
        "lidar_mode": f"{COLUMNS}x10",
        "prod_line": "OS-1-32-U0",
        "prod_sn": str(serial),
        "data_format": {
            "column_window": [0, COLUMNS - 1],
            "columns_per_frame": COLUMNS,
            "columns_per_packet": 16,
            "pixel_shift_by_row": [9, 6, 3, 0] * (BEAMS // 4),
            "pixels_per_column": BEAMS,
            "udp_profile_lidar": profile,
            **more,
        },
    }


def ouster(frames=3, seed=0, serial=991234):
    """Packets with both returns: a flake's ray has the yard as its second."""
    random, packets = np.random.default_rng(seed), []
    elevations = np.radians(np.tile(np.linspace(15, -15, BEAMS), (16, 1)))
    layout = [("time", "<u8"), ("number", "<u2"), ("status", "<u2"), ("pixels", "<u4", (BEAMS, 4))]
    for number in range(frames * OUSTER_PACKETS):
        frame, place = divmod(number, OUSTER_PACKETS)
        columns, (first, last) = np.zeros(16, layout), yard(elevations, random)
        columns["time"] = (16 * number + np.arange(16)) * 10**8 // COLUMNS + 5
        columns["number"], columns["status"] = 16 * place + np.arange(16), 1
        columns["pixels"][..., 0] = 1000 * first
        columns["pixels"][..., 1] = 1000 * last * (last > first)
        columns["pixels"][..., 2] = 50 | 60 << 16
        header = struct.pack("<HH3x", 1, (65535 + frame) % 65536) + serial.to_bytes(25, "little")
        packets.append(
            (START + number / OUSTER_PACKETS / 10, header + columns.tobytes() + bytes(32))
        )
    return packets


def frames(packets, sender="10.0.0.1", port=2368, mtu=None):
    """Ethernet frames with their times. A datagram that is over the `mtu` goes in fragments."""
    for number, (time, data) in enumerate(packets):
        whole = bytes(dpkt.udp.UDP(sport=9, dport=port, ulen=8 + len(data), data=data))
        size = mtu or len(whole)
        for start in range(0, len(whole), size):
            part = whole[start : start + size]
            ip = dpkt.ip.IP(src=bytes(map(int, sender.split("."))), p=17, id=number, data=part)
            ip.sum = 1  # dpkt is slow to work it out.
            ip.len = len(ip)
            ip.offset, ip.mf = start // 8, start + size < len(whole)
            yield time, bytes(dpkt.ethernet.Ethernet(data=ip))


def write(path, *traffic, metadata=None, link=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        kind = dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap
        writer = kind.Writer(file, snaplen=65535, linktype=link)
        for time, frame in sorted((f for each in traffic for f in each), key=lambda each: each[0]):
            writer.writepkt(frame, time)
    if metadata:
        path.with_suffix(".json").write_text(json.dumps(metadata))
    return path


def scans_in(path):
    """Each topic's clouds, and the notes."""
    recording = open_recording(path)
    topics = {topic.name: topic for topic in recording.topics() if holds_clouds(topic)}
    clouds = {name: [] for name in topics}
    for message in recording.messages(topics):
        clouds[message.topic].append(decode_cloud(topics[message.topic], message.data).cloud)
    assert [len(own) for own in clouds.values()] == [each.count for each in topics.values()]
    return clouds, " ".join(recording.notes)


def with_packets(kind):
    ros = Ros(kind)
    stamp = "time" if ros.is_ros1 else "builtin_interfaces/Time"
    for name, text in {
        "velodyne_msgs/msg/VelodynePacket": f"{stamp} stamp\nuint8[1206] data",
        "velodyne_msgs/msg/VelodyneScan": "std_msgs/Header header\nVelodynePacket[] packets",
        "ouster_ros/msg/PacketMsg": "uint8[] buf",
        "rslidar_msg/msg/RslidarPacket": "uint8[] data",
    }.items():
        ros.store.register(get_types_from_msg(text, name))
    return ros
