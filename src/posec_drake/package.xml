<?xml version="1.0"?>
<package format="3">
  <name>posec_drake</name>
  <version>0.1.0</version>
  <description>A cell in Drake, which judges bundles and is never trained on, and a node that acts as its driver.</description>
  <maintainer email="maintainers@users.noreply.posec.example">POSEC maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>posec</exec_depend>
  <exec_depend>posec_msgs</exec_depend>
  <exec_depend>posec_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
