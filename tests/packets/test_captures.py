"""Captures as networks and recorders really leave them."""

import json
import struct
from contextlib import suppress

import dpkt
import numpy as np
import pytest

from desnow import DesnowError
from desnow.io.packets.pcap import Pcap
from tests.packets import captures
from tests.packets.captures import frames, ouster_metadata, scans_in, write

MAKERS = {"velodyne": captures.velodyne(), "ouster": captures.ouster()}


@pytest.fixture(params=MAKERS)
def packets(request):
    return MAKERS[request.param]


@pytest.fixture
def read(tmp_path):
    def scans(*traffic, name="a.pcap"):
        found, notes = scans_in(write(tmp_path / name, *traffic, metadata=ouster_metadata()))
        return next(iter(found.values())), notes

    return scans


def points(cloud):
    return {each.tobytes() for each in cloud.xyz.copy() if each.any()}


def in_order(packets):
    """With times that keep them so in a capture."""
    return [(captures.START + 1e-3 * number, data) for number, (_, data) in enumerate(packets)]


def test_fragments_in_any_order_and_pcapng(read, packets):
    whole, notes = read(frames(packets))
    assert (len(whole), notes) == (3, "")
    backwards = (f for each in packets for f in list(frames([each], mtu=1000))[::-1])
    for found, notes in (read(backwards), read(frames(packets, mtu=1480), name="b.pcapng")):
        assert ([points(each) for each in found], notes) == (list(map(points, whole)), "")


@pytest.mark.parametrize(
    ("link", "header"),
    [(1, bytes(12) + b"\x81\0\0\5\x08\0"), (113, bytes(16)), (276, bytes(20)), (0, b"\2\0\0\0")],
)
def test_each_link_and_each_version_of_ip(tmp_path, link, header):
    ((_, frame),) = frames([(0, b"four")])
    whole = bytes(dpkt.udp.UDP(dport=7, ulen=20, data=b"six, in part"))
    parts = [
        bytes(dpkt.ip6.IP6FragmentHeader(nxt=17, id=3, frag_off=start // 8, m_flag=not start))
        + whole[start : start + 16]
        for start in (0, 16)
    ]
    six = [bytes(dpkt.ip6.IP6(nxt=44, plen=len(each))) + each for each in parts]
    traffic = [(1.5, header + each) for each in (frame[14:] + b"padding", *six)]
    found = [(e.time, e.port, e.data) for e in Pcap(write(tmp_path / "a.pcap", traffic, link=link))]
    assert found == [(1_500_000_000, 2368, b"four"), (1_500_000_000, 7, b"six, in part")]


def test_a_lost_fragment_spoils_no_later_datagram_of_the_same_name(tmp_path):
    lost, later = (list(frames([(time, bytes([time]) * 20)], mtu=16)) for time in (1, 9))
    found = Pcap(write(tmp_path / "a.pcap", lost[1:], later))
    assert [each.data for each in found] == [b"\x09" * 20]


def test_lost_packets_leave_gaps_in_their_own_scans(read, packets):
    whole, _ = read(frames(packets))
    start = len(packets) // 3 + 3
    found, notes = read(frames(packets[:5] + packets[6:start] + packets[start + 20 :]))
    assert "21 packets were lost" in notes
    for cloud, all_of_it, lacks in zip(found, whole, (True, True, False), strict=True):
        assert points(cloud) <= points(all_of_it)
        assert (points(cloud) < points(all_of_it)) == lacks


def test_a_whole_lost_turn_joins_no_two_scans(read, packets):
    turn = len(packets) // 3
    found, notes = read(frames(packets[: turn // 2] + packets[turn + turn // 2 + 2 :]))
    assert (len(found), "were lost" in notes) == (3, True)


def test_repeated_late_and_foreign_packets_change_no_scan(read, packets):
    whole, _ = read(frames(packets))
    mixed = [*packets[:9], packets[10], packets[9], *packets[11:40], *packets[25:]]
    noise = np.random.default_rng(0).bytes
    others = [(captures.START + 0.01, noise(size)) for size in (9, 48, 512, 1206, 1248, 8448)]
    arp = [(captures.START, bytes(dpkt.ethernet.Ethernet(data=dpkt.arp.ARP())))]
    found, notes = read(frames(in_order(mixed)), frames(others), arp, frames(packets[:2], port=9))
    assert list(map(points, found)) == list(map(points, whole))
    assert notes.endswith(": 15 packets were repeated, and used once")


def test_a_narrowed_view_is_no_loss(read):
    packets = captures.velodyne(5)
    found, notes = read(frames(p for p in packets if struct.unpack_from("<H", p[1], 2)[0] < 20000))
    assert (len(found), notes) in ((5, ""), (6, ""))


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
def test_a_capture_that_is_cut_short(tmp_path, read, packets, name):
    whole, _ = read(frames(packets), name=name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30_000])
    found, notes = scans_in(tmp_path / name)
    first, second, third = map(points, next(iter(found.values())))
    assert ([first, second], "cut short" in notes) == (list(map(points, whole[:2])), True)
    assert third < points(whole[2])


def test_clipped_packets_are_named(read, packets):
    with pytest.raises(DesnowError, match="-s 0"):
        read((when, frame[:96]) for when, frame in frames(packets))


def test_each_sensor_has_its_own_topic(tmp_path):
    sensors = {
        "velodyne_10_0_0_1_2368": (MAKERS["velodyne"], "10.0.0.1", 2368),
        "velodyne_10_0_0_2_2368": (captures.velodyne(seed=1, clock=7), "10.0.0.2", 2368),
        "ouster_10_0_0_3_7502": (MAKERS["ouster"], "10.0.0.3", 7502),
        "ouster_10_0_0_3_7504": (captures.ouster(seed=1, serial=5), "10.0.0.3", 7504),
    }
    other = ouster_metadata(serial=5) | {"lidar_origin_to_beam_origin_mm": 30}
    (tmp_path / "rear.json").write_text(json.dumps(other))
    traffic = (frames(*each) for each in sensors.values())
    found, notes = scans_in(write(tmp_path / "all.pcap", *traffic, metadata=ouster_metadata()))
    assert (len(found), notes) == (6, "")
    for name, own in sensors.items():
        alone = next(iter(scans_in(write(tmp_path / "one.pcap", frames(*own)))[0].values()))
        assert list(map(points, found[f"/{name}/points"])) == list(map(points, alone))


@pytest.mark.parametrize(
    ("packets", "metadata", "message"),
    [
        (MAKERS["ouster"], None, r"put the sensor's metadata there, as a\.json"),
        (MAKERS["ouster"], ouster_metadata(serial=5), "no JSON file beside the recording fits"),
        (
            MAKERS["ouster"],
            ouster_metadata(columns_per_frame=2048, column_window=[0, 2047]),
            "2,048",
        ),
        (MAKERS["ouster"], ouster_metadata(columns_per_frame=256, column_window=[0, 255]), "256"),
        (captures.velodyne(1, model=0x31), None, "number 0x31"),
        (MAKERS["velodyne"] + captures.velodyne(clock=7), None, "two sensors"),
        ([(0, b"\xee\xff" + bytes(1070))] * 9, None, "Hesai's packets; replay them"),
        ([(0, b"\x55\xaa\5\x5a" + bytes(1244))] * 9, None, "RoboSense's packets; replay them"),
        ([(0, b"hello")], None, "reads Velodyne's and Ouster's"),
    ],
)
def test_what_cannot_be_decoded_is_named(tmp_path, packets, metadata, message):
    with pytest.raises(DesnowError, match=message):
        scans_in(write(tmp_path / "a.pcap", frames(packets), metadata=metadata))


@pytest.mark.parametrize(("name", "place"), [("a.pcap", 32), ("a.pcapng", 4)])
def test_an_absurd_length_is_refused(tmp_path, name, place):
    content = bytearray((path := write(tmp_path / name, frames([(0, b"a")]))).read_bytes())
    content[place : place + 4] = b"\xf0\xff\xff\x7f"
    path.write_bytes(content)
    with pytest.raises(DesnowError, match="damaged near byte"):
        scans_in(path)


@pytest.mark.parametrize(
    "change",
    [
        {"columns_per_frame": 10**9},
        {"columns_per_packet": -1},
        {"column_window": [0, 10**12]},
        {"pixel_shift_by_row": [1, 2]},
        {"udp_profile_lidar": ["LEGACY"]},
        {"beam_altitude_angles": [[0.0] * 32] * 32},
        {"beam_azimuth_angles": [float("nan")] * 32},
        {"lidar_to_sensor_transform": "none"},
    ],
)
def test_absurd_metadata_fits_nothing(tmp_path, change):
    path = write(
        tmp_path / "a.pcap", frames(MAKERS["ouster"][:9]), metadata=ouster_metadata(**change)
    )
    with pytest.raises(DesnowError, match=r"no JSON file.*a\.json: "):
        scans_in(path)


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
def test_seeded_mutations_give_scans_or_an_error(tmp_path, packets, name):
    path = write(tmp_path / name, frames(packets[:12], mtu=1480), metadata=ouster_metadata())
    random = np.random.default_rng(0)
    originals = {each: each.read_bytes() for each in (path, path.with_suffix(".json"))}
    scans_in(path)
    for trial in range(150):
        for each, original in originals.items():
            content = np.frombuffer(original, np.uint8).copy()
            if (each == path) == bool(trial % 5):
                places = random.integers(min(len(content), random.choice([200, 10**6])), size=9)
                content[places[: 1 + trial % 9]] = random.choice([0, 1, 57, 255])
            each.write_bytes(content.tobytes())
        with suppress(DesnowError):
            for clouds in scans_in(path)[0].values():
                assert all(np.isfinite(each.xyz).all() for each in clouds)
