"""Letting it snow, or rain, on a clear scan."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import CloudLike, Mask, PlacementLike, PointCloud, as_cloud
from desnow.errors import DesnowError, unknown
from desnow.geometry.position_fields import set_positions, take_azimuths
from desnow.sensors.placement import located
from desnow.sensors.plausibility import check_centred
from desnow.simulation.flakes import Returns, Weather, draw_flakes
from desnow.simulation.intensities import as_intensities, intensities_of, reflectivities
from desnow.simulation.physics import Kind, Optics

_MOST = {"rate": 50, "gusts": 3, "cores": 100, "plumes": 100, "flake_size": 0.05}


@dataclass(frozen=True)
class Snowfall:
    """A scan with simulated weather on it."""

    cloud: PointCloud
    snow: Mask
    """For each of its rows, whether it is a particle."""
    hidden: PointCloud
    """The clear scan's rows that the weather took away."""
    source_rows: NDArray[np.intp]
    """For each row, the clear scan's row on the same ray, or −1 where that ray hit nothing."""


def simulate_snow(
    cloud: CloudLike,
    rate: float = 2.0,
    *,
    seed: int | np.random.Generator = 0,
    kind: Kind = "snow",
    gusts: float = 0.7,
    cores: int = 0,
    plumes: int = 0,
    flake_size: float = 0.0,
    returns: Returns = "single",
    origin: PlacementLike | None = None,
    optics: Optics | None = None,
) -> Snowfall:
    """Simulate snow or rain on a clear scan, ray by ray.

    Args:
        cloud: The clear scan, as `desnow.clean` takes it.
        rate: Millimetres of water an hour, from 0 to 50.
        seed: The same number gives the same weather. A NumPy generator gives new weather each time.
        kind: snow or rain.
        gusts: The spread of the logarithm of the density between directions, from 0 to 3.
        cores: How many gusts have a core so dense that it stops most rays, up to 100.
        plumes: Into how many thin sheets some of the snow gathers, up to 100.
        flake_size: The mean width of clumped flakes, up to 0.05 m. Near the sensor, one shows on
            several rays.
        returns: single reports each ray's strongest echo; dual reports the surface as well;
            first reports the nearest echo, however faint.
        origin: The sensor's place in the cloud's frame. By default, the cloud's own origin;
            "auto" finds it.
        optics: The sensor's beam and receiver. By default, `Optics()`.

    Returns:
        The snowy `cloud`, its `snow` mask, the `hidden` rows, and each row's `source_rows` entry.

    Raises:
        DesnowError: If an argument is not valid, or the cloud is no scan around its sensor.
    """
    weather = Weather(rate, kind, gusts, cores, plumes, flake_size)
    _check(weather, seed, returns)
    scan = located(as_cloud(cloud, origin), unasked=False)
    if len(scan.origins) > 1 or scan.basis == "unsure":
        raise DesnowError(
            "the simulator takes the scan of one sensor at a known place. Simulate each sensor's "
            "rows by themselves, with its place as `origin=`"
        )
    check_centred(scan)
    clear, rows, random = scan.cloud, scan.first_rows(), np.random.default_rng(seed)
    reflectivity = reflectivities(clear)[rows]
    flakes = draw_flakes(scan, reflectivity, weather, optics or Optics(), returns, random)

    gone = flakes.faded.copy()
    if returns != "dual":
        gone[flakes.points[~flakes.in_sky]] = True
    gone_rows = scan.to_rows(gone)
    kept = np.flatnonzero(~gone_rows)
    # A particle's other fields, such as its ring and time, are those of its ray.
    copied = np.append(kept, rows[flakes.points])
    order = np.argsort(copied, kind="stable")
    snowy, snow = clear[copied[order]], order >= len(kept)
    particle = order[snow] - len(kept)
    set_positions(snowy, snow, flakes.xyz[particle] / clear.scale, scan)
    if snowy.intensity is not None:
        scene = intensities_of(clear)
        reported = flakes.reflectivity[particle]
        snowy.intensity[snow] = 0 if scene is None else as_intensities(reported, scene)
    source_rows = np.append(kept, np.where(flakes.in_sky, -1, rows[flakes.points]))[order]
    take_azimuths(snowy, source_rows < 0, scan)
    return Snowfall(snowy, snow, clear[gone_rows], source_rows)


def _check(weather: Weather, seed: object, returns: str) -> None:
    for name, most in _MOST.items():
        value, is_count = getattr(weather, name), name in ("cores", "plumes")
        is_number: bool = isinstance(value, Integral if is_count else Real)
        if not (is_number and 0 <= value <= most):
            number = "a whole number" if is_count else "a number"
            raise DesnowError(f"{name} must be {number} from 0 to {most}, not {value!r}")
    if not (
        isinstance(seed, np.random.Generator) or (isinstance(seed, Integral) and int(seed) >= 0)
    ):
        raise DesnowError(
            f"the seed must be a whole number of 0 or more, or a generator, not {seed!r}"
        )
    if returns not in get_args(Returns):
        raise unknown("return mode", returns, get_args(Returns))
