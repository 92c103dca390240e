<?xml version="1.0"?>
<!-- Five joints, with what real files have: missing meshes, absent inertias, a continuous joint and a mimic gripper. -->
<robot name="slim_arm">
  <link name="base_link">
    <visual><geometry><mesh filename="package://slim_arm/meshes/base.dae"/></geometry></visual>
  </link>
  <link name="turret">
    <inertial><mass value="1.5"/><inertia ixx="0.004" iyy="0.004" izz="0.002" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://slim_arm/meshes/turret.stl"/></geometry></collision>
  </link>
  <link name="upper"/>
  <link name="bracket"/>
  <link name="fore">
    <inertial><origin xyz="0 0 0.15"/><mass value="0.8"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="wrist"/>
  <link name="palm"/>
  <link name="tool0"/>
  <link name="left"/>
  <link name="right"/>
  <joint name="waist" type="revolute">
    <parent link="base_link"/><child link="turret"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-2.8" upper="2.8" effort="40" velocity="3"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper"/><origin xyz="0 0 0.1" rpy="-1.5707963 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-1.8" upper="1.8" effort="40" velocity="3"/>
  </joint>
  <joint name="bracket_mount" type="fixed">
    <parent link="upper"/><child link="bracket"/><origin xyz="0 -0.3 0" rpy="1.5707963 0 0"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="bracket"/><child link="fore"/><origin xyz="0.02 0 0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="2.6" effort="20" velocity="3"/>
  </joint>
  <joint name="pitch" type="revolute">
    <parent link="fore"/><child link="wrist"/><origin xyz="0 0 0.3"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="10" velocity="3"/>
  </joint>
  <joint name="roll" type="continuous">
    <parent link="wrist"/><child link="palm"/><origin xyz="0 0 0.06"/><axis xyz="0 0 1"/>
  </joint>
  <joint name="tool0_mount" type="fixed">
    <parent link="palm"/><child link="tool0"/><origin xyz="0 0 0.04"/>
  </joint>
  <joint name="left_slide" type="prismatic">
    <parent link="palm"/><child link="left"/><origin xyz="0 0.01 0.03"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.03" effort="10" velocity="0.1"/>
  </joint>
  <joint name="right_slide" type="prismatic">
    <parent link="palm"/><child link="right"/><origin xyz="0 -0.01 0.03"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.03" effort="10" velocity="0.1"/><mimic joint="left_slide"/>
  </joint>
  <transmission name="waist_drive"><type>SimpleTransmission</type><joint name="waist"/></transmission>
  <gazebo reference="upper"><material>Gazebo/Grey</material></gazebo>
</robot>
