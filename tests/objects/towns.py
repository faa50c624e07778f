"""Synthetic scans with boxes."""

import json

import numpy as np

import desnow
from desnow.geometry.boxes import Posed
from desnow.simulation.scanning import scan_things
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.town.layout import Town, make_stock

SENSOR = Sensor(spinning(np.linspace(-20, 8, 32), 0.3))


def scan(things, random, sensor=SENSOR):
    return scan_things(things, sensor, np.eye(3), np.array([0, 0, sensor.height]), random)


def write_boxed(path, seed=0, sensor=SENSOR):
    """Each box is the one around what the sensor saw, down to the ground."""
    random = np.random.default_rng(seed)
    things = Town(random, make_stock(random, 6)).things
    xyz, owners = scan(things, random, sensor)[:2]
    boxes = []
    for index in np.unique(owners):
        if things[index].kind:
            box = Posed.of(xyz[owners == index]).box
            bottom, top = things[index].foot[2] - sensor.height, box.centre[2] + box.size[2] / 2
            size = np.maximum([*box.size[:2], top - bottom], 0.1).tolist()
            place = {"centre": [*box.centre[:2], (bottom + top) / 2], "heading": box.heading}
            boxes.append({"kind": things[index].kind, "size": size, **place})
    desnow.write(path, xyz.astype(np.float32))
    path.with_suffix(".json").write_text(json.dumps({"boxes": boxes}))
