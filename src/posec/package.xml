<?xml version="1.0"?>
<package format="3">
  <name>posec</name>
  <version>0.1.0</version>
  <description>POSEC's runtime: bundles, calibration, the mixture policy and the safety filter.</description>
  <maintainer email="maintainers@users.noreply.posec.example">POSEC maintainers</maintainer>
  <license>Apache-2.0</license>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
