import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from desnow.cli import options
from desnow.cli.commands import OptionsByHeading, option_group
from desnow.cli.method_options import Methods, RestoreOptions, VoteOptions
from desnow.cli.object_options import Confidence
from desnow.cli.reading import Baselines, TopicOptions, read_baselines
from desnow.cli.ros_arguments import as_defaults, split_ros_arguments


@option_group
class _Publishing:
    """Publishing."""

    output: Annotated[
        str, Option("--output", "-o", metavar="TOPIC", help="For the clean clouds.")
    ] = "{topic}/clean"
    snow_topic: Annotated[
        str, Option(metavar="TOPIC", help="For the snow, while someone listens.")
    ] = "{topic}/snow"
    severity_topic: Annotated[
        str, Option(metavar="TOPIC", help="For each scan's severity, from 0 to 1.")
    ] = "{topic}/severity"
    visibility_topic: Annotated[
        str, Option(metavar="TOPIC", help="For each scan's visibility, from 0 to 1.")
    ] = "{topic}/visibility"
    probability_topic: Annotated[
        str, Option(metavar="TOPIC", help="For every point with its probability of snow.")
    ] = "{topic}/probability"
    flatten: options.Flatten = False
    queue: Annotated[
        int, Option(min=1, max=100, help="Scans that may wait. Beyond it, the oldest is dropped.")
    ] = 3


@option_group
class _Alarms:
    """The sensor's health."""

    visibility_warn: Annotated[
        float, Option(min=0, max=1, help="The visibility below which the view is WARN.")
    ] = 0.65
    visibility_error: Annotated[float, Option(min=0, max=1, help="The same for ERROR.")] = 0.3
    baseline: Baselines = None


@option_group
class _Tracking:
    """Tracking objects."""

    track: Annotated[
        bool, Option("--track", help="Find and follow the objects, and publish them.")
    ] = False
    detector: Annotated[
        str, Option(metavar="NAME|FILE", help="Its weights, as for `classify --scene`.")
    ] = "default"
    confidence: Confidence = 0.5
    detections_topic: Annotated[
        str, Option(metavar="TOPIC", help="For the tracks, as a Detection3DArray.")
    ] = "{topic}/detections"
    markers_topic: Annotated[
        str, Option(metavar="TOPIC", help="For the tracks, as a MarkerArray for RViz.")
    ] = "{topic}/markers"


def _print_profile(wanted: bool) -> None:
    if wanted:
        from desnow.live.fastdds import profile

        print(profile(), end="")
        raise Exit


def node(
    context: Context,
    publishing: _Publishing,
    alarms: _Alarms,
    tracking: _Tracking,
    restoring: RestoreOptions,
    reading: TopicOptions,
    choosing: VoteOptions,
    topics: Annotated[
        list[str] | None, Argument(help="Of PointCloud2 or Livox's CustomMsg. By default `points`.")
    ] = None,
    method: Methods = None,
    memory: options.Memory = None,
    fastdds_profile: Annotated[
        bool,
        Option(
            "--fastdds-profile",
            callback=_print_profile,
            is_eager=True,
            help="Print the settings that a driver needs to send large clouds in ROS 2.",
        ),
    ] = False,
) -> None:
    """Clean live topics, as a node of ROS 2 or ROS 1.

    Every option is also a ROS parameter, such as `sensor_frame`. ROS's own arguments work as usual.

    \b
      desnow node /lidar/points
      desnow node /lidar/points --track
      desnow node /front/points /rear/points --sensor-frame /rear/points=rear_lidar
      desnow node --ros-args -r points:=/lidar/points -p threshold:=0.7
    """
    from desnow.cleaning.cleaner import Cleaner
    from desnow.live.node import NodeSettings, run_node
    from desnow.live.outputs import OutputNames
    from desnow.live.parameters import Limits
    from desnow.live.tracking import TrackSettings

    topics_of_tracks = tracking.markers_topic, tracking.detections_topic
    tracks = TrackSettings(tracking.detector, tracking.confidence, *topics_of_tracks)
    chosen, choice = choosing.build_one(method), reading.choice(topics or ["points"])
    cleaner = Cleaner(
        chosen,
        units=reading.units,
        restore=restoring.restorer(chosen),
        flatten=publishing.flatten,
        memory=memory,
    )
    ros, stopped = context.obj
    settings = NodeSettings(
        cleaner=cleaner.settings,
        **vars(choice),
        baselines=read_baselines(alarms.baseline),
        outputs=OutputNames(
            publishing.output,
            publishing.snow_topic,
            publishing.probability_topic,
            publishing.severity_topic,
            publishing.visibility_topic,
        ),
        limits=Limits(alarms.visibility_warn, alarms.visibility_error),
        queue=publishing.queue,
        tracking=tracks if tracking.track else None,
    )
    run_node(ros, settings, stopped.is_set)


class NodeCommand(OptionsByHeading):
    """Reads its options twice: before it joins ROS, and then with the parameters as defaults."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["own"], ctx.meta["ros"] = split_ros_arguments(args)
        return super().parse_args(ctx, list(ctx.meta["own"]))

    def invoke(self, ctx: Any) -> None:
        from desnow.live.connecting import connect

        with _stopping_on_signals() as stopped, closing(connect(ctx.meta["ros"])) as ros:
            ctx.default_map, unused = as_defaults(ros.parameters(), self.params)
            for text in unused:  # A launch file may give all its nodes the same parameters.
                ros.log(text, is_warning=True)
            ctx.params, ctx.obj = {}, (ros, stopped)
            super().parse_args(ctx, ctx.meta["own"])
            super().invoke(ctx)


@contextmanager
def _stopping_on_signals() -> Iterator[Event]:
    """The first SIGINT or SIGTERM ends the block without an error. A second ends the process."""
    stopped, numbers = Event(), (signal.SIGINT, signal.SIGTERM)

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        stopped.set()  # A compiler's callback may swallow the interrupt.
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield stopped
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
