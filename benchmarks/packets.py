"""Cleaning a capture, against decoding it with its maker's library and cleaning the arrays.

The captures repeat real packets, with their clocks and numbers moved on. Ouster's row needs its
library. Times are the processor's, on one thread, and nothing is written.
"""

import shutil
import struct
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import dpkt
import numpy as np

import desnow
from benchmarks.common import DATA, TINY, few, print_header, print_row, sized
from desnow.stream.opening import SourceReader

VELODYNE = DATA / "packets/velodyne/sample_velodyne_vlp16_gps.pcap"
OUSTER = DATA / "packets/ouster/OS-1-128_v2.3.0_1024x10_lb_n3.pcap"
HEADERS = 42  # Bytes before a datagram's content.


def repeated(source, folder, seconds):
    with source.open("rb") as file:
        frames = [frame for _, frame in dpkt.pcap.Reader(file) if len(frame) > 1000]
    is_ouster, path = source == OUSTER, Path(folder, source.name)
    frames, period = (frames, 0.1 / 64) if is_ouster else (frames[:226], 1327.1e-6)  # Three turns.
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65535)
        for number in range(round(seconds / period)):
            frame = bytearray(frames[number % len(frames)])
            if is_ouster:
                struct.pack_into("<H", frame, HEADERS + 2, number // 64 % 65536)
            else:
                struct.pack_into("<I", frame, HEADERS + 1200, round(1e6 * period * number))
            writer.writepkt(frame, 1e9 + period * number)
    if is_ouster:
        shutil.copy(OUSTER.with_name("OS-1-128_v2.3.0_1024x10.json"), path.with_suffix(".json"))
    return path


def by_desnow(path):
    return (entry.read() for entry in SourceReader().open(path).entries)


def by_velodyne(path):
    import velodyne_decoder

    return (points for _, points in velodyne_decoder.read_pcap(path, as_pcl_structs=True))


def by_ouster(path):
    from ouster.sdk import core, pcap

    source = pcap.PcapFrameSetSource(str(path))
    xyz_of = core.XYZLutFloat(source.sensor_info[0])
    for frames in source:
        image = xyz_of(frames[0]), frames[0].field("REFLECTIVITY")
        yield np.dstack(image).reshape(-1, 4)


def milliseconds(scans):
    """For each scan, to decode it; and to decode and clean it."""
    cleaner, start, cleaning, count = desnow.Cleaner(threads=1), time.process_time(), 0, 0
    for scan in scans():
        before, count = time.process_time(), count + 1
        cleaner(scan)
        cleaning += time.process_time() - before
    total = time.process_time() - start
    return 1000 * (total - cleaning) / count, 1000 * total / count


def peak_megabytes(path):
    """Of `desnow clean`. A child counts what its parent held, so a small one starts it."""
    command = [sys.executable, "-m", "desnow", "clean", path, "-o", path.with_suffix(".mcap")]
    program = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, *command, "--overwrite"])
    return int(output.split()[-1]) // 1024


def main():
    makers = {"VLP-16": (VELODYNE, by_velodyne), "OS1-128": (OUSTER, by_ouster)}
    print_header(
        "Sensor", "Decoding, ms", "Its maker's", "With cleaning, ms", "Its maker's", "Ratio"
    )
    for name, (source, theirs) in few(makers.items(), 2):
        if source == OUSTER and not find_spec("ouster"):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = repeated(source, folder, sized(20 if source == VELODYNE else 5, 0.2))
            rounds = [
                [milliseconds(lambda: read(path)) for read in (by_desnow, theirs)]  # noqa: B023
                for _ in few(range(4))
            ]
        times = np.median(rounds[not TINY :], axis=0).T
        print_row(name, *times.ravel(), f"{times[1, 0] / times[1, 1]:.2f}")
    if sys.argv[1:] == ["--memory"]:
        print_header("Minutes of a VLP-16", "Peak memory, MB")
        for minutes in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                print_row(minutes, peak_megabytes(repeated(VELODYNE, folder, 60 * minutes)))


if __name__ == "__main__":
    main()
