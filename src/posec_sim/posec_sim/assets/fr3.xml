<!--
  Franka FR3. Kinematics, limits and inertias are franka_description's, without products of inertia.
  Damping, armature and friction are MuJoCo Menagerie's.
-->
<mujoco model="fr3">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default>
    <joint damping="0.21" armature="0.195" frictionloss="1.137"/>
  </default>
  <worldbody>
    <body name="fr3_link1" pos="0 0 0.333">
      <joint name="fr3_joint1" range="-2.7437 2.7437"/>
      <inertial mass="2.927" pos="0 -0.0181 -0.0386" diaginertia="0.0239 0.0225 0.0064"/>
      <body name="fr3_link2" pos="0 0 0" quat="1 -1 0 0">
        <joint name="fr3_joint2" range="-1.7837 1.7837"/>
        <inertial mass="2.936" pos="0.0032 -0.0743 0.0088" diaginertia="0.0419 0.0251 0.0617"/>
        <body name="fr3_link3" pos="0 -0.316 0" quat="1 1 0 0">
          <joint name="fr3_joint3" range="-2.9007 2.9007"/>
          <inertial mass="2.245" pos="0.0407 -0.0048 -0.029" diaginertia="0.0241 0.0197 0.019"/>
          <body name="fr3_link4" pos="0.0825 0 0" quat="1 1 0 0">
            <joint name="fr3_joint4" range="-3.0421 -0.1518"/>
            <inertial mass="2.616" pos="-0.0459 0.063 -0.0085" diaginertia="0.0345 0.0289 0.0413"/>
            <body name="fr3_link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
              <joint name="fr3_joint5" range="-2.8065 2.8065" armature="0.074" frictionloss="0.763"/>
              <inertial mass="2.327" pos="-0.0016 0.0293 -0.0973" diaginertia="0.0516 0.0479 0.0164"/>
              <body name="fr3_link6" pos="0 0 0" quat="1 1 0 0">
                <joint name="fr3_joint6" range="0.5445 4.5169" armature="0.074" frictionloss="0.44"/>
                <inertial mass="1.817" pos="0.0597 -0.041 -0.0102" diaginertia="0.0054 0.0141 0.0161"/>
                <body name="fr3_link7" pos="0.088 0 0" quat="1 1 0 0">
                  <joint name="fr3_joint7" range="-3.0159 3.0159" armature="0.074" frictionloss="0.248"/>
                  <inertial mass="0.627" pos="0.0045 0.0086 -0.0162" diaginertia="0.00021 0.00018 0.00006"/>
                  <body name="fr3_link8" pos="0 0 0.107"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
