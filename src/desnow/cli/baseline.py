from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import console, options
from desnow.cli.reading import RecordingOptions
from desnow.errors import DesnowError, concerning

_MOST_SCANS = 100  # Ten seconds even out any sensor's pattern.


def baseline(
    source: Annotated[Path, Argument(help="Scans or a recording, taken with a clean window.")],
    output: Annotated[str, options.output_path("A .json file.")],
    reading: RecordingOptions,
    topic: Annotated[str | None, Option(help="By default, the recording's first LiDAR.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Save what a healthy sensor sees, so that a window that starts out caked is noticed.

    \b
      desnow baseline drive.bag -o healthy.json
      desnow node /lidar/points --baseline healthy.json
    """
    from desnow.cleaning.cleaner import Cleaner
    from desnow.cleaning.weather.report import POOR

    cleaner = Cleaner()
    with concerning(source):
        scans = reading.reader(topic).open(source).between(0, _MOST_SCANS)
        console.show_notes(scans.notes)
        for entry in console.progress(scans.entries, scans.total, "Measuring"):
            clouds = [entry.read(), *entry.partners]
            weather = cleaner.together(clouds, time=entry.time, pose=entry.pose)[0].weather
            if weather.blocked or 0 < weather.visibility < POOR:
                raise DesnowError(f"the sensor sees poorly in {entry.name}; take other scans")
        healthy = cleaner.baseline()
    healthy.save(output, overwrite=overwrite)
    console.say(f"Saved what the sensor sees in {scans.total:,} scans. Output: {output}")
