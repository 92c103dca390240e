<!-- The paper's nearly massless arm with a cup, with the dimensions of Gym 0.22's Thrower. Only the cup collides. -->
<mujoco model="thrower_arm">
  <compiler angle="radian"/>
  <option gravity="0 0 -9.81" integrator="Euler" iterations="20"/>
  <default>
    <joint armature="0.75" damping="1"/>
    <geom type="capsule" density="0.0001" contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="cup">
      <geom size="0.005" contype="1" conaffinity="1" condim="1" margin="0.002" rgba="0.2 0.22 0.26 1"/>
    </default>
  </default>
  <worldbody>
    <body name="column" pos="0 -0.6 0">
      <joint name="shoulder_pan" axis="0 0 1" range="-0.4854 1.214602"/>
      <geom fromto="0 0 -0.4 0 0 0.2" size="0.1" density="1"/>
      <body name="shoulder" pos="0.1 0 0">
        <joint name="shoulder_lift" axis="0 1 0" range="-0.5236 0.7963"/>
        <geom fromto="0 -0.1 0 0 0.1 0" size="0.1"/>
        <body name="upper_arm">
          <joint name="upper_arm_roll" axis="1 0 0" range="-1.5 1.7"/>
          <geom name="elbow_flex_link" fromto="0 0 0 0.4 0 0" size="0.06" rgba="0.2 0.5 0.85 1"/>
          <body name="elbow" pos="0.4 0 0">
            <joint name="elbow_flex" axis="0 1 0" range="-0.7 0.7"/>
            <geom fromto="0 -0.02 0 0 0.02 0" size="0.06"/>
            <body name="forearm" euler="0.392 0 0">
              <joint name="forearm_roll" axis="1 0 0" range="-1.5 1.5"/>
              <geom name="wrist_flex_link" fromto="0 0 0 0 0 0.291" size="0.05" rgba="0.25 0.7 0.65 1"/>
              <body name="wrist" pos="0 0 0.321" euler="0 0 1.57">
                <joint name="wrist_flex" axis="0 0 1" range="-1 1"/>
                <geom fromto="0 -0.02 0 0 0.02 0" size="0.01"/>
                <body name="hand" euler="0 -1.178 0">
                  <joint name="wrist_roll" axis="0 1 0" range="0 2.25"/>
                  <geom class="cup" fromto="0 -0.05 0 0 0.05 0" size="0.01"/>
                  <frame euler="0 0 0.3927">
                    <replicate count="7" euler="0 0 0.3916">
                      <geom class="cup" fromto="0 0.025 0 0 0.075 0.075"/>
                      <geom class="cup" fromto="0 0.075 0.075 0 0.075 0.15"/>
                      <geom class="cup" fromto="0 0.075 0.15 0 0 0.225"/>
                    </replicate>
                  </frame>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
