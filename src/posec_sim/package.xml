<?xml version="1.0"?>
<package format="3">
  <name>posec_sim</name>
  <version>0.1.0</version>
  <description>Arm families and tasks in MuJoCo, and a node that acts as their driver.</description>
  <maintainer email="maintainers@users.noreply.posec.example">POSEC maintainers</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>posec</exec_depend>
  <exec_depend>posec_msgs</exec_depend>
  <exec_depend>posec_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
