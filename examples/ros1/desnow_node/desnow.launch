<!-- With the folder above this one in ROS_PACKAGE_PATH:
     roslaunch desnow_node desnow.launch points:=/lidar/points -->
<launch>
  <arg name="points" default="/lidar/points"/>
  <arg name="sensor_frame" default="" doc="The LiDAR's frame, if the clouds are in another."/>

  <node pkg="desnow_node" type="node" name="desnow" output="screen" respawn="true" clear_params="true">
    <remap from="points" to="$(arg points)"/>
    <param name="sensor_frame" value="$(arg sensor_frame)"/>
    <param name="threshold" value="0.5"/>
  </node>
</launch>
