# A UFACTORY xArm 7 under xarm_ros2: see docs/drivers.md. Set your bundle and your tracker's topics.
/**:
  ros__parameters:
    bundle: my_bundle  # the folder that `posec train` made for this arm, relative to this file
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well

    joint_states_topic: xarm/measured_joint_states  # from the broadcaster that docs/drivers.md has you start
    command_topic: xarm7_traj_controller/joint_trajectory  # xarm6_ or xarm5_ for those arms
    joint_names: [joint1, joint2, joint3, joint4, joint5, joint6, joint7]  # as many as the arm has
    base_frame: link_base
    efforts: false  # the broadcaster has none

    hand_topic: end_effector_pose  # the tool's tip, or any marker on the hand if tool_length is given
    object_topic: object_pose
    # tool_length: 0.15  # metres from the flange to the tool's tip, or touch
    # table_height: 0.0  # metres in link_base, or touch

    # obstacles:  # all that the arm can reach: see docs/obstacles.md
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
