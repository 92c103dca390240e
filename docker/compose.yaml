# docker compose --file docker/compose.yaml up demo
services:
  # The simulated arm in rviz2. It needs an X server that lets it in: xhost +si:localuser:root
  demo:
    build: {context: .., dockerfile: docker/Dockerfile, target: rviz}
    command: ros2 launch posec_ros calibrate_and_run.launch.py rviz:=true episodes:=0
    stop_signal: SIGINT
    environment: [DISPLAY]
    volumes: ["/tmp/.X11-unix:/tmp/.X11-unix:ro"]

  # A real arm, whose driver runs on this computer or its network. Put your parameters in runs/cell.yaml.
  robot:
    profiles: [robot]
    build: {context: .., dockerfile: docker/Dockerfile, target: runtime}
    command: ros2 launch posec_ros calibrate_and_run.launch.py driver:=external config:=/runs/cell.yaml
    # On SIGTERM, `ros2 launch` does not wait for the guard to bring the arm to rest.
    stop_signal: SIGINT
    network_mode: host
    ipc: host
    environment:
      ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
      ROS_HOME: /runs/ros
    volumes: ["../runs:/runs"]

  train:
    profiles: [train]
    build: {context: .., dockerfile: docker/Dockerfile, target: training}
    volumes: ["../runs:/runs"]
