"""The thesis's networks from raw scan to mask, against the same networks run plainly.

    python -m benchmarks.networks --device cpu

Plainly means eager, float32 and one scan at a time, with the same projection and post-processing.
A second table gives the time around the network, which stays on the CPU even beside a GPU.
"""

import argparse
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import torch

import desnow
from benchmarks.common import DATA, few, medians, print_header, print_row
from desnow.compute.workers import run_each
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.io.weights import find_weights, shipped_weights, write_weights
from desnow.papers.segmentation.design import PUBLISHED
from desnow.papers.segmentation.runner import Runner, load_network
from desnow.papers.segmentation.sensor import Measurements
from desnow.training.devices import find_device


def plain_detector(method, device):
    design, _, network = load_network(method.stored)
    network.register_forward_pre_hook(_in_usual_layout)
    runner = Runner(design, network.to(device), device, torch.float32)

    def detect(cloud):
        scan = Scan(cloud)
        return scan.to_rows(runner.probabilities(Measurements.of(scan)) > method.threshold)

    return detect


def _in_usual_layout(_, inputs):
    return inputs[0].contiguous() if isinstance(inputs[0], torch.Tensor) else None


def f1(detect, labelled):
    counts = Confusion()
    for cloud, snow in labelled:
        scan = Scan(cloud)
        counts += Confusion.of(scan.to_points(detect(cloud)), scan.to_points(snow))
    return counts.f1


def detect_all(detect, clouds, workers):
    for _, mask in run_each(detect, clouds, workers=workers):
        assert not isinstance(mask, desnow.DesnowError), mask


def time_around(method, cloud):
    """With the network's own answer replayed: in all, in the index, and both on one thread."""
    runner, answers = method.runner, []
    network, alone = runner._batcher, replace(method, threads=1)

    def replay(inputs):
        answers.extend([] if answers else [network(inputs)])
        return answers[0]

    with patch.object(runner, "_batcher", replay):
        contenders = {
            "all": partial(method.detect, cloud),
            "index": partial(Scan, cloud),
            "all alone": partial(alone.detect, cloud),
            "index alone": partial(Scan, cloud, 1),
        }
        return medians(contenders, rounds=20).values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=few(filter(shipped_weights, PUBLISHED)))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--into-card", action="store_true", help="store each F1 in its card")
    arguments = parser.parse_args()
    device = find_device(arguments.device)
    labelled = [sample.read() for sample in few(find_samples(DATA / "wads/test"))]
    clouds = [cloud for cloud, _ in labelled]
    some, many = (clouds[:2], clouds[:2]) if device.type == "cpu" else (clouds * 4, clouds * 40)

    print_header(
        f"On {device}",
        "Plain, ms",
        "Ours, ms",
        "Ratio",
        "Ours for a lone scan, ms",
        "Plain F1",
        "Our F1",
    )
    for name in arguments.models:
        method = desnow.load_method(name, device=arguments.device)
        plain, batched = plain_detector(method, device), replace(method, threads=1).detect
        contenders = {
            "plain": partial(detect_all, plain, some, 1),
            "ours": partial(detect_all, batched, many, method.scans_at_once),
            "lone": partial(detect_all, method.detect, some, 1),
        }
        times = medians(contenders, rounds=3, repeats=1)
        slow, fast = times["plain"] / len(some), times["ours"] / len(many)
        scores = [f"{f1(detect, labelled):.2f}" for detect in (plain, method.detect)]
        print_row(name, slow, fast, slow / fast, times["lone"] / len(some), *scores)
        if arguments.into_card:
            card = {**method.stored.card, "scores": {"F1 on wads/test": scores[1]}}
            write_weights(find_weights(name, "default"), replace(method.stored, card=card))

    print()
    print_header("Around the network", "ms", "Of that, the index", "On one thread", "The index")
    for name in arguments.models:
        times = time_around(desnow.load_method(name, device=arguments.device), clouds[0])
        print_row(name, *(f"{each:.2f}" for each in times))


if __name__ == "__main__":
    main()
