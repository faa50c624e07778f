"""What the node publishes of each scan."""

import math
from typing import NamedTuple

from desnow.cleaning.result import Cleaning
from desnow.io.ros.decoding import POINT_CLOUD2, CloudMessage, serialise, typestore
from desnow.live.middleware import Middleware

PROBABILITY = "snow_probability"
"""The field that holds it."""

_FLOAT = "std_msgs/msg/Float32"


class OutputNames(NamedTuple):
    """As the user typed them, before any remapping."""

    clean: str
    snow: str
    probability: str
    severity: str
    visibility: str


class Outputs:
    """The clean clouds and the snow have the input's type, on which a subscriber may insist."""

    def __init__(self, ros: Middleware, names: OutputNames, kind: str) -> None:
        self._ros, self._names = ros, names
        self.clean, self._snow = ros.advertise(names.clean, kind), ros.advertise(names.snow, kind)
        self._probability = ros.advertise(names.probability, POINT_CLOUD2)
        self._severity = ros.advertise(names.severity, _FLOAT)
        self._visibility = ros.advertise(names.visibility, _FLOAT)

    def change_type(self, kind: str) -> None:
        self.clean.close()
        self._snow.close()
        self.clean, self._snow = (self._ros.advertise(name, kind) for name in self._names[:2])

    def publish_findings(self, message: CloudMessage, cleaning: Cleaning) -> None:
        """All but the clean cloud, which never waits for these."""
        weather, encoding = cleaning.weather, self._ros.encoding
        figures = (self._severity, weather.severity), (self._visibility, weather.visibility)
        for publisher, figure in figures:
            if not math.isnan(figure):
                publisher.publish(serialise(typestore(encoding).types[_FLOAT](figure), encoding))
        if self._probability.has_subscribers():
            weighed = message.cloud.with_field(PROBABILITY, cleaning.probability.ravel())
            self._probability.publish(message.as_point_cloud2(weighed))
        if self._snow.has_subscribers():
            self._snow.publish(message.encode(cleaning.removed))
