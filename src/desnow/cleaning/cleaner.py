"""Cleaning a stream's scans as they come."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from desnow.cleaning.memory.history import History
from desnow.cleaning.memory.recall import memory_for, warm_up_memory
from desnow.cleaning.registry import DEFAULT, MethodLike, make_method
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings, conclude, observe
from desnow.cleaning.weather.baseline import Baseline, as_baseline
from desnow.cleaning.weather.measurement import warm_up_measurement
from desnow.cleaning.weather.tracker import WeatherTracker
from desnow.cloud import CloudLike, PlacementLike, as_placement, as_units
from desnow.errors import DesnowError
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan, warm_up_index
from desnow.methods.base import warm_up_cloud
from desnow.restoring.restoration import Restores
from desnow.restoring.restorer import Restorer, weights_beside
from desnow.sensors.placement import warm_up_search


class Cleaner:
    """Cleans the scans of one stream, such as a topic. Call it with each cloud in turn.

    It settles on the first scans where their sensors are and how they mark missing echoes. Later
    scans only check that, and one odd scan never raises an error in mid-drive. It weighs each
    scan against the last few, which settle the points that are in doubt. A copy, or a
    pickle, goes on from where the original was.

    Args:
        method: A method's name, a parameter file from `desnow tune`, or a `Method`.
        origin: The sensor's place in the clouds' frame. A merged cloud takes a list of places. By
            default raynet finds them, and "auto" has them found for any other method too.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        restore: Whether to put back the surface points that the snow hid; or a `Restorer`.
        flatten: Whether an organised cloud loses its grid and its snow's rows. By default it
            keeps the grid, and those rows are blanked.
        memory: How many earlier scans count, up to 10. By default 3 for raynet, and 0 for the
            published methods. With 0, each scan is judged alone.
        baseline: What the sensor sees when it is healthy, or a file of that. A window that is
            caked from the first scan on is then noticed too.
        **parameters: The method's, such as `threshold`, `weights` or `threads`.

    Raises:
        DesnowError: If the method is unknown, or an argument is not valid.
    """

    def __init__(
        self,
        method: MethodLike = DEFAULT,
        *,
        origin: PlacementLike | None = None,
        units: str | None = None,
        restore: bool | Restores = False,
        flatten: bool = False,
        memory: int | None = None,
        baseline: Baseline | str | os.PathLike[str] | None = None,
        **parameters: Any,
    ) -> None:
        made = make_method(method, **parameters)
        if restore and not isinstance(restore, Restores):
            restore = Restorer(weights=weights_beside([made]))
        place = None if origin is None else as_placement(origin)
        units, memory = units and as_units(units), memory_for(made, memory)
        self.settings = CleanerSettings(made, restore or None, place, units, flatten, memory)
        self._history = History(memory)
        if baseline is not None:
            self._history.weather = WeatherTracker(as_baseline(baseline))

    def __copy__(self) -> Self:
        return deepcopy(self, {id(self.settings): self.settings})

    def __call__(
        self, cloud: CloudLike, *, time: float | None = None, pose: ArrayLike | None = None
    ) -> Cleaning:
        """Clean the stream's next scan.

        Args:
            cloud: The scan, as `desnow.clean` takes it.
            time: When it was taken, in seconds. A jump back, or of over a second, clears memory.
            pose: The 4×4 matrix that takes it into a fixed frame. It is checked against the scans.

        Returns:
            The cleaned cloud, with the verdict on each row.

        Raises:
            DesnowError: If the cloud is not valid, or the method cannot judge such a cloud.
        """
        return self.together([cloud], time=time, pose=pose)[0]

    def together(
        self,
        clouds: Sequence[CloudLike],
        *,
        time: float | None = None,
        pose: ArrayLike | None = None,
    ) -> list[Cleaning]:
        """Clean a scan that comes as several clouds, such as its first and its second returns.

        Args:
            clouds: In one frame, and with the same fields.
            time: When they were taken, in seconds.
            pose: The 4×4 matrix that takes them into a fixed frame.

        Returns:
            A result for each cloud.

        Raises:
            DesnowError: If the clouds' fields differ, or the method cannot judge them.
        """
        if not len(clouds):
            return []
        settings, history = self.settings, self._history
        observation = observe(settings, clouds, time, pose)
        settled = settings.settled.after(observation.scan, observation.parts)
        self.settings, window = settings.settling(settled), history.add(lambda: observation)
        results = conclude(settings, window)
        first = results[0]
        weather = history.weather(first.measurement, time, follows=lambda: first.motion is not None)
        return [replace(each, weather=weather) for each in results]

    def baseline(self) -> Baseline:
        """Give what the sensors have usually seen so far. Take it while their windows are clean.

        Returns:
            What a later cleaner takes as its `baseline`. `save` keeps it in a file.

        Raises:
            DesnowError: If no scan has had echoes yet.
        """
        if not (usual := self._history.weather.baseline()):
            raise DesnowError("no scan has shown yet what the sensor sees")
        return usual

    def warm_up(self) -> Self:
        """Load or compile every kernel now, so that no scan has to wait, whatever its layout.

        Returns:
            The cleaner itself.
        """
        self.settings.method.warm_up()
        warm_up_index()
        WeatherTracker()(warm_up_measurement())
        warm_up_search()  # A cloud may ask for that itself, or come with a viewpoint.
        if self.settings.memory:
            warm_up_memory()
        if isinstance(self.settings.restorer, Restorer):
            scan = Scan(warm_up_cloud(), centred=True)
            snow = np.arange(len(scan)) % 4 == 0
            self.settings.restorer.restore_points(scan, snow, [Registered(scan, snow, np.eye(4))])
        return self


def new_cleaner(settings: CleanerSettings, baseline: Baseline | None = None) -> Cleaner:
    """For a new stream, with another's settings."""
    cleaner = Cleaner(settings.method, memory=settings.memory, baseline=baseline)
    cleaner.settings = settings
    return cleaner
