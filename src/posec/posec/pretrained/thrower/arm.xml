<mujoco model="arm">
  <compiler angle="radian" balanceinertia="true" />
  <option gravity="0 0 -9.81" iterations="20" integrator="Euler" />
  <worldbody>
    <body name="shoulder_pan" pos="0 -0.6 0" quat="1 0 0 0">
      <joint name="shoulder_pan" type="hinge" axis="0 0 1" range="-0.4854 1.214602" armature="0.75" damping="1" frictionloss="0" />
      <geom type="capsule" pos="0 0 -0.1" quat="0 1 0 0" size="0.1 0.3 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="1" />
      <body name="shoulder_lift" pos="0.1 0 0" quat="1 0 0 0">
        <joint name="shoulder_lift" type="hinge" axis="0 1 0" range="-0.5236 0.7963" armature="0.75" damping="1" frictionloss="0" />
        <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.1 0.1 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="0.0001" />
        <body name="upper_arm_roll" pos="0 0 0" quat="1 0 0 0">
          <joint name="upper_arm_roll" type="hinge" axis="1 0 0" range="-1.5 1.7" armature="0.75" damping="1" frictionloss="0" />
          <geom name="elbow_flex_link" type="capsule" pos="0.2 0 0" quat="0.707106781187 0 -0.707106781187 0" size="0.06 0.2 0" rgba="0.20000000298 0.5 0.850000023842 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="0.0001" />
          <body name="elbow_flex" pos="0.4 0 0" quat="1 0 0 0">
            <joint name="elbow_flex" type="hinge" axis="0 1 0" range="-0.7 0.7" armature="0.75" damping="1" frictionloss="0" />
            <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.06 0.02 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="0.0001" />
            <body name="forearm_roll" pos="0 0 0" quat="0.980853412523 0.194747485585 0 0">
              <joint name="forearm_roll" type="hinge" axis="1 0 0" range="-1.5 1.5" armature="0.75" damping="1" frictionloss="0" />
              <geom name="wrist_flex_link" type="capsule" pos="0 0 0.1455" quat="0 1 0 0" size="0.05 0.1455 0" rgba="0.25 0.699999988079 0.649999916553 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="0.0001" />
              <body name="wrist_flex" pos="0 0 0.321" quat="0.707388269167 0 0 0.706825181105">
                <joint name="wrist_flex" type="hinge" axis="0 0 1" range="-1 1" armature="0.75" damping="1" frictionloss="0" />
                <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.01 0.02 0" rgba="0.77999997139 0.800000011921 0.839999973774 1" condim="3" margin="0" friction="1 0.005 0.0001" contype="0" conaffinity="0" density="0.0001" />
                <body name="wrist_roll" pos="0 0 0" quat="0.83149662456 0 -0.555529804192 0">
                  <joint name="wrist_roll" type="hinge" axis="0 1 0" range="0 2.25" armature="0.75" damping="1" frictionloss="0" />
                  <geom type="capsule" pos="0 0 0" quat="0.707106781187 0.707106781187 0 0" size="0.01 0.05 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.019134214038 0.046193959055 0.0375" quat="0.28421600157 0.938701685839 0.186719822652 0.056534213381" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.028701321057 0.069290938582 0.1125" quat="0 0.980785190827 0.195090772344 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.014350660529 0.034645469291 0.1875" quat="-0.375330243239 0.906127363596 0.180240371551 -0.074658006383" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.035316491809 0.035394143672 0.0375" quat="0.267786494198 0.884438709152 0.365777687841 0.110748572704" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.052974737714 0.053091215508 0.1125" quat="0 0.924089517699 0.38217608936 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.026487368857 0.026545607754 0.1875" quat="-0.353633748446 0.853747391611 0.353084666775 -0.146252457644" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.046151822685 0.019235624836 0.0375" quat="0.241123441546 0.796376628425 0.530857243398 0.160730640414" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.069227734028 0.028853437255 0.1125" quat="0 0.832079472385 0.554656426661 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.034613867014 0.014426718627 0.1875" quat="-0.318423028493 0.768741193959 0.512435720168 -0.212257825138" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.049999728356 0.000164816041 0.0375" quat="0.205245780575 0.677880763829 0.675649922075 0.20457033604" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.074999592534 0.000247224062 0.1125" quat="0 0.708271247766 0.705940393792 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.037499796267 0.000123612031 0.1875" quat="-0.271043672141 0.654357309278 0.652203880997 -0.270151692942" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.046277632631 -0.018930946043 0.0375" quat="0.161524587406 0.533479472179 0.794622426019 0.240592311794" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.069416448946 -0.028396419064 0.1125" quat="0 0.557396214172 0.830246626267 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.034708224473 -0.014198209532 0.1875" quat="-0.213306296427 0.514966953773 0.767047864944 -0.317721628649" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.035549063968 -0.035160546796 0.0375" quat="0.111630681218 0.36869109435 0.883228183493 0.26741997652" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.053323595952 -0.052740820194 0.1125" quat="0 0.385220108564 0.922824722229 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.026661797976 -0.026370410097 0.1875" quat="-0.147417353362 0.355896973815 0.852578872963 -0.353149732174" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.019438336788 -0.046066810861 0.0375" quat="0.057470773362 0.189813070142 0.938081097546 0.284028102554" size="0.005 0.045069390943 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.029157505182 -0.069100216292 0.1125" quat="0 0.198322695089 0.980136780563 0" size="0.005 0.0375 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
                  <geom type="capsule" pos="-0.014578752591 -0.034550108146 0.1875" quat="-0.075894809673 0.183226278825 0.905528310624 -0.375082107373" size="0.005 0.053033008589 0" rgba="0.20000000298 0.219999998808 0.259999990463 1" condim="1" margin="0.002" friction="1 0.005 0.0001" contype="1" conaffinity="0" density="0.0001" />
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