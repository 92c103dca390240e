<!-- The paper's arm with a paddle, with the dimensions of Gym 0.22's Striker. Only the hand collides. -->
<mujoco model="striker_arm">
  <compiler angle="radian"/>
  <option gravity="0 0 0" integrator="Euler" iterations="20"/>
  <default>
    <joint armature="0.04" damping="0.1"/>
    <geom type="capsule" density="300" contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="hand">
      <geom size="0.02" contype="1" conaffinity="1" condim="1" margin="0.002" rgba="0.2 0.22 0.26 1"/>
    </default>
  </default>
  <worldbody>
    <body name="column" pos="0 -0.6 0">
      <joint name="shoulder_pan" axis="0 0 1" range="-2.2854 1.714602" damping="1"/>
      <geom fromto="0 0 -0.4 0 0 0.2" size="0.1"/>
      <geom type="sphere" pos="0.06 0.05 0.2" size="0.05"/>
      <geom type="sphere" pos="-0.06 0.05 0.2" size="0.05"/>
      <geom type="sphere" pos="0.06 0.09 0.2" size="0.03" rgba="0.2 0.22 0.26 1"/>
      <geom type="sphere" pos="-0.06 0.09 0.2" size="0.03" rgba="0.2 0.22 0.26 1"/>
      <body name="shoulder" pos="0.1 0 0">
        <joint name="shoulder_lift" axis="0 1 0" range="-0.5236 1.3963" damping="1"/>
        <geom fromto="0 -0.1 0 0 0.1 0" size="0.1"/>
        <body name="upper_arm">
          <joint name="upper_arm_roll" axis="1 0 0" range="-1.5 1.7"/>
          <geom fromto="-0.1 0 0 0.1 0 0" size="0.02"/>
          <geom name="elbow_flex_link" fromto="0 0 0 0.4 0 0" size="0.06" rgba="0.2 0.5 0.85 1"/>
          <body name="elbow" pos="0.4 0 0">
            <joint name="elbow_flex" axis="0 1 0" range="-2.3213 0"/>
            <geom fromto="0 -0.02 0 0 0.02 0" size="0.06"/>
            <body name="forearm">
              <joint name="forearm_roll" axis="1 0 0" range="-1.5 1.5"/>
              <geom fromto="-0.1 0 0 0.1 0 0" size="0.02"/>
              <geom name="wrist_flex_link" fromto="0 0 0 0.291 0 0" size="0.05" rgba="0.25 0.7 0.65 1"/>
              <body name="wrist" pos="0.321 0 0">
                <joint name="wrist_flex" axis="0 1 0" range="-1.094 0"/>
                <geom fromto="0 -0.02 0 0 0.02 0" size="0.01"/>
                <body name="hand">
                  <joint name="wrist_roll" axis="1 0 0" range="-1.5 1.5"/>
                  <geom class="hand" fromto="0 -0.1 0 0 0.1 0"/>
                  <geom class="hand" type="box" pos="0.017 0 0" size="0.003 0.12 0.05"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
