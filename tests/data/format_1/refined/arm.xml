<mujoco model="arm">
  <compiler angle="radian" balanceinertia="true" />
  <option gravity="0 0 0" iterations="20" integrator="Euler" />
  <worldbody>
    <body name="shoulder_pan" pos="0 -0.6 0" quat="1 0 0 0">
      <joint name="shoulder_pan" type="hinge" axis="0 0 1" range="-2.2854 1.714602" armature="0.04" damping="1" frictionloss="0" />
      <geom type="capsule" pos="0 0 -0.1" quat="0 1 0 0" size="0.1 0.3 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
      <geom type="sphere" pos="0.06 0.05 0.2" quat="1 0 0 0" size="0.05 0 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
      <geom type="sphere" pos="-0.06 0.05 0.2" quat="1 0 0 0" size="0.05 0 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
      <geom type="sphere" pos="0.06 0.09 0.2" quat="1 0 0 0" size="0.03 0 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
      <geom type="sphere" pos="-0.06 0.09 0.2" quat="1 0 0 0" size="0.03 0 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
      <body name="shoulder_lift" pos="0.1 0 0" quat="1 0 0 0">
        <joint name="shoulder_lift" type="hinge" axis="0 1 0" range="-0.5236 1.3963" armature="0.04" damping="1" frictionloss="0" />
        <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.1 0.1 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
        <body name="upper_arm_roll" pos="0 0 0" quat="1 0 0 0">
          <joint name="upper_arm_roll" type="hinge" axis="1 0 0" range="-1.5 1.7" armature="0.04" damping="0.1" frictionloss="0" />
          <geom type="capsule" pos="0 0 0" quat="0.707106781187 0 -0.707106781187 0" size="0.02 0.1 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
          <geom name="elbow_flex_link" type="capsule" pos="0.2 0 0" quat="0.707106781187 0 -0.707106781187 0" size="0.06 0.2 0" rgba="0.20000000298 0.5 0.850000023842 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
          <body name="elbow_flex" pos="0.4 0 0" quat="1 0 0 0">
            <joint name="elbow_flex" type="hinge" axis="0 1 0" range="-2.3213 0" armature="0.04" damping="0.1" frictionloss="0" />
            <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.06 0.02 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
            <body name="forearm_roll" pos="0 0 0" quat="1 0 0 0">
              <joint name="forearm_roll" type="hinge" axis="1 0 0" range="-1.5 1.5" armature="0.04" damping="0.1" frictionloss="0" />
              <geom type="capsule" pos="0 0 0" quat="0.707106781187 0 -0.707106781187 0" size="0.02 0.1 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
              <geom name="wrist_flex_link" type="capsule" pos="0.1455 0 0" quat="0.707106781187 0 -0.707106781187 0" size="0.05 0.1455 0" rgba="0.25 0.699999988079 0.649999916553 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
              <body name="wrist_flex" pos="0.321 0 0" quat="1 0 0 0">
                <joint name="wrist_flex" type="hinge" axis="0 1 0" range="-1.094 0" armature="0.04" damping="0.1" frictionloss="0" />
                <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.01 0.02 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
                <body name="wrist_roll" pos="0 0 0" quat="1 0 0 0">
                  <joint name="wrist_roll" type="hinge" axis="1 0 0" range="-1.5 1.5" armature="0.04" damping="0.1" frictionloss="0" />
                  <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.02 0.1 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="300" />
                  <geom type="capsule" pos="0.05 -0.1 0" quat="0.707106781187 0 -0.707106781187 0" size="0.02 0.05 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="300" />
                  <geom type="capsule" pos="0.05 0.1 0" quat="0.707106781187 0 -0.707106781187 0" size="0.02 0.05 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="300" />
                  <geom type="sphere" pos="0.1 -0.1 0" quat="1 0 0 0" size="0.01 0 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
                  <geom type="sphere" pos="0.1 0.1 0" quat="1 0 0 0" size="0.01 0 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="300" />
                  <site name="hand" pos="0 0 0" quat="1 0 0 0" />
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>