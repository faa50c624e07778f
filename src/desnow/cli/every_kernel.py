"""A run that needs every kernel there is, so that they all end up in the cache."""

from importlib.util import find_spec

import numpy as np

import desnow
from desnow.cleaning.registry import DEFAULT
from desnow.compute.kernel_cache import KernelCache, writable_folder
from desnow.geometry.scan import Scan
from desnow.methods.raynet.isolation import Search
from desnow.papers.grids.range_image import Projection
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence


def fill_cache() -> None:
    KernelCache.filling = writable_folder("desnow")
    run_every_kernel()


def run_every_kernel() -> None:
    desnow.Cleaner(DEFAULT, restore=True).warm_up()
    for name in ("dror", "dsor", "lior"):
        desnow.load_method(name)
    for dtype in (np.float32, np.float64):
        Projection.thesis().project(np.eye(3, dtype=dtype)).spread(np.zeros(3, np.float32))
    if find_spec("rosbags"):
        from desnow.io.packets import ouster

        ouster.warm_up()
    if find_spec("torch"):
        from desnow.papers.networks.sparse import add_bfloat16_rows

        desnow.load_method("cylinder3d", device="cpu")
        # This processor may lack bfloat16, where another that gets its cache has it.
        add_bfloat16_rows(np.zeros((2, 2), np.float32), np.arange(2), np.zeros((2, 2), np.uint16))
    frames = scan_sequence(3, Sensor(spinning(np.linspace(-18, 10, 32), 0.4)), traffic=False)
    clouds = [desnow.simulate_snow(each.cloud, 1).cloud for each in frames]
    desnow.audit(clouds)
    Search(Scan(clouds[0]))  # For the weights of earlier releases.
    for found in desnow.Tracker()(desnow.clean(clouds[0])):
        desnow.classify(clouds[0][found.rows])
