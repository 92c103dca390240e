# A Kinova Gen3 under ros2_kortex: see docs/drivers.md. Set your bundle and your tracker's topics.
/**:
  ros__parameters:
    bundle: my_bundle  # the folder that `posec train` made for this arm, relative to this file
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well

    joint_states_topic: joint_states
    command_topic: joint_trajectory_controller/joint_trajectory
    joint_names: [joint_1, joint_2, joint_3, joint_4, joint_5, joint_6, joint_7]  # drop joint_7 for six joints
    base_frame: base_link

    hand_topic: end_effector_pose  # the tool's tip, or any marker on the hand if tool_length is given
    object_topic: object_pose
    # tool_length: 0.15  # metres from the flange to the tool's tip, or touch
    # table_height: 0.0  # metres in base_link, or touch

    # obstacles:  # all that the arm can reach: see docs/obstacles.md
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
