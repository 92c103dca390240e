cmake_minimum_required(VERSION 3.16)
project(posec_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/Calibrate.action
  msg/ArmParameters.msg
  msg/Calibration.msg
  msg/Command.msg
  msg/EpisodeResult.msg
  msg/GuardState.msg
  msg/Heartbeat.msg
  srv/Acquire.srv
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
