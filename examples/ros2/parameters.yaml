# Each option of `desnow node` is a parameter, with underscores for its hyphens.
/**/desnow:
  ros__parameters:
    threshold: 0.5
    memory: 3
    output: "{topic}/clean"
    # sensor_frame: [lidar_top, lidar_front]
