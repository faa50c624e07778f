"""raynet's time from raw array to mask, and from message to message, against pykdtree's search.

That search, a tree and 9 neighbours for the distinct points, is only the first step of the best
published networks.
"""

from functools import partial

import numpy as np
from pykdtree.kdtree import KDTree

import desnow
from benchmarks.common import SCANS, distinct, few, paced, print_header, print_row, raw_array
from tests.batch.bags import Ros, padded_rows

MORE_SCANS = {
    "WADS, heavy snow": "snow-unlabelled/wads_039603_heavy.bin",
    "CADC, heavy snow": "sequences/test/cadc-heavy/000002.bin",
    "CADC, light snow": "sequences/test/cadc-light/000003.bin",
    "32 beams, snow": "snow-unlabelled/32_beam.pcd",
    "VLP-16": "clear/test/vlp16_b.pcd",
    "Livox": "clear/test/livox_b.pcd",
}


def search(xyz):
    return KDTree(xyz).query(xyz, 9)


def main():
    method, cleaner = desnow.load_method(), desnow.MessageCleaner()
    print_header(
        "Scan",
        "Rows",
        "Median, ms",
        "95th percentile",
        "pykdtree, ms",
        "Ratio",
        "Message, ms",
        "95th percentile",
        "Message / detection",
    )
    for sensor, path in few((SCANS | MORE_SCANS).items()):
        rows = raw_array(path)
        contenders = {
            "array": partial(method.detect, rows),
            "message": partial(cleaner, Ros("sqlite").cloud(padded_rows(rows[:, :3]))),
            "peer": partial(search, distinct(rows)[:, :3].copy()),
        }
        times = paced(contenders)
        array, message, peer = (np.percentile(times[name], [50, 95]) for name in contenders)
        print_row(
            sensor,
            f"{len(rows):,}",
            *array,
            peer[0],
            peer[0] / array[0],
            *message,
            f"{message[0] / array[0]:.2f}",
        )


if __name__ == "__main__":
    main()
