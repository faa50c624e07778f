"""What a second process compiles, while a first run is still at a scan's earlier steps."""

from desnow.cleaning.weather.measurement import warm_up_measurement
from desnow.cleaning.weather.tracker import WeatherTracker
from desnow.methods.raynet.warming import warm_up_networks


def warm_up_last_steps() -> None:
    warm_up_networks()
    WeatherTracker()(warm_up_measurement())
