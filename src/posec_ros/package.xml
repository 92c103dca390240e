<?xml version="1.0"?>
<package format="3">
  <name>posec_ros</name>
  <version>0.1.0</version>
  <description>POSEC's calibration, policy and guard nodes, and their launch file.</description>
  <maintainer email="maintainers@users.noreply.posec.example">POSEC maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>posec</exec_depend>
  <exec_depend>posec_msgs</exec_depend>
  <exec_depend version_gte="7.1.4">rclpy</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros2run</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
