<mujoco model="arm">
  <compiler angle="radian" balanceinertia="true" />
  <option gravity="0 0 -9.81" iterations="20" integrator="implicitfast" />
  <worldbody>
    <body name="fr3_joint1" pos="0 0 0.333" quat="1 0 0 0">
      <joint name="fr3_joint1" type="hinge" axis="0 0 1" range="-2.7437 2.7437" armature="0.195" damping="0.21" frictionloss="1.137" />
      <inertial pos="0 -0.0181 -0.0386" mass="2.927" fullinertia="0.0239001 0.0225001 0.0064001 0 0 0" />
      <body name="fr3_joint2" pos="0 0 0" quat="0.707106781187 -0.707106781187 0 0">
        <joint name="fr3_joint2" type="hinge" axis="0 0 1" range="-1.7837 1.7837" armature="0.195" damping="0.21" frictionloss="1.137" />
        <inertial pos="0.0032 -0.0743 0.0088" mass="2.936" fullinertia="0.0419001 0.0251001 0.0617001 0 0 0" />
        <body name="fr3_joint3" pos="0 -0.316 0" quat="0.707106781187 0.707106781187 0 0">
          <joint name="fr3_joint3" type="hinge" axis="0 0 1" range="-2.9007 2.9007" armature="0.195" damping="0.21" frictionloss="1.137" />
          <inertial pos="0.0407 -0.0048 -0.029" mass="2.245" fullinertia="0.0241001 0.0197001 0.0190001 0 0 0" />
          <body name="fr3_joint4" pos="0.0825 0 0" quat="0.707106781187 0.707106781187 0 0">
            <joint name="fr3_joint4" type="hinge" axis="0 0 1" range="-3.0421 -0.1518" armature="0.195" damping="0.21" frictionloss="1.137" />
            <inertial pos="-0.0459 0.063 -0.0085" mass="2.616" fullinertia="0.0345001 0.0289001 0.0413001 0 0 0" />
            <body name="fr3_joint5" pos="-0.0825 0.384 0" quat="0.707106781187 -0.707106781187 0 0">
              <joint name="fr3_joint5" type="hinge" axis="0 0 1" range="-2.8065 2.8065" armature="0.074" damping="0.21" frictionloss="0.763" />
              <inertial pos="-0.0016 0.0293 -0.0973" mass="2.327" fullinertia="0.0516001 0.0479001 0.0164001 0 0 0" />
              <body name="fr3_joint6" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0">
                <joint name="fr3_joint6" type="hinge" axis="0 0 1" range="0.5445 4.5169" armature="0.074" damping="0.21" frictionloss="0.44" />
                <inertial pos="0.0597 -0.041 -0.0102" mass="1.817" fullinertia="0.0054001 0.0141001 0.0161001 0 0 0" />
                <body name="fr3_joint7" pos="0.088 0 0" quat="0.707106781187 0.707106781187 0 0">
                  <joint name="fr3_joint7" type="hinge" axis="0 0 1" range="-3.0159 3.0159" armature="0.074" damping="0.21" frictionloss="0.248" />
                  <inertial pos="0.0045 0.0086 -0.0162" mass="0.627" fullinertia="0.0002101 0.0001801 6.01e-05 0 0 0" />
                  <site name="hand" pos="0 0 0.107" quat="1 0 0 0" />
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>