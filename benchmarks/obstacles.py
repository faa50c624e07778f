"""What raynet takes from thin and distant things in heavy snow, on streets made in code.

It gets no intensity.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import desnow
from benchmarks.common import print_header, print_row, sized
from desnow.simulation.sensors import random_sensor
from desnow.simulation.street import Thing, scan_street

STREETS = sized(12, 1)


@dataclass
class Loss:
    lost: int = 0
    points: int = 0
    worst: float = 0.0
    """The largest share lost by one object of 20 points or more."""

    @property
    def share(self):
        return self.lost / self.points


def losses_in_heavy_snow(method, streets=STREETS):
    """Training never draws these streets. Half are seen by random sensors."""
    losses = defaultdict(Loss)
    for seed in range(100, 100 + streets):
        street = scan_street(seed, random_sensor(np.random.default_rng(seed)) if seed % 2 else None)
        fall = desnow.simulate_snow(street.cloud, 4, seed=seed)
        removed, rows = method.detect(fall.cloud.xyz)[~fall.snow], fall.source_rows[~fall.snow]
        kinds = {thing.name: street.things[rows] == thing for thing in Thing}
        del kinds[Thing.OTHER.name]  # A quiet street has none.
        is_far = np.linalg.norm(street.cloud.xyz[rows], axis=1) > 15
        # A person who returns a single echo is no different from a flake.
        echoes = np.bincount(street.objects[rows])[street.objects[rows]]
        kinds["distant people"] = kinds["PERSON"] & is_far & (echoes > 1)
        for name, own in kinds.items():
            losses[name].lost += int(removed[own].sum())
            losses[name].points += int(own.sum())
            objects = street.objects[rows[own]]
            lost, sizes = np.bincount(objects, removed[own]), np.bincount(objects)
            losses[name].worst = (lost[sizes >= 20] / sizes[sizes >= 20]).max(
                initial=losses[name].worst
            )
    return losses


def main():
    methods = {
        "default": desnow.load_method(),
        "simulated": desnow.load_method(weights="simulated"),
        "dror": desnow.load_method("dror"),
    }
    columns = [losses_in_heavy_snow(method) for method in methods.values()]
    print_header("Points lost from", "Points", *methods)
    for name, loss in columns[0].items():
        print_row(
            name.lower(),
            f"{loss.points:,}",
            *(f"{column[name].share:.2%} ({column[name].worst:.0%})" for column in columns),
        )


if __name__ == "__main__":
    main()
