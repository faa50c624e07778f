"""Start it with: ros2 launch desnow.launch.py points:=/lidar/points"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node


def generate_launch_description():
    node = Node(
        executable="desnow",  # Without a package, it is looked for on the PATH.
        arguments=["node"],
        name="desnow",
        remappings=[("points", LaunchConfiguration("points"))],
        parameters=[str(Path(__file__).with_name("parameters.yaml"))],
        output="screen",
        respawn=True,
    )
    return LaunchDescription([DeclareLaunchArgument("points", default_value="/lidar/points"), node])
