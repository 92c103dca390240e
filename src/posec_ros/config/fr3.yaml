# A Franka FR3 under franka_ros2: see docs/drivers.md. Set your tracker's topics.
/**:
  ros__parameters:
    bundle: fr3_pusher
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well

    joint_states_topic: franka/joint_states  # joint_states is a 30 Hz copy
    command_topic: fr3_arm_controller/joint_trajectory
    joint_names: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
    base_frame: fr3_link0

    hand_topic: end_effector_pose  # the rod's tip, or any marker on the hand if tool_length is given
    object_topic: object_pose  # the puck's centre, or its marker if object_offset is given
    goal: [0.5, 0.0, 0.0]  # in fr3_link0; remove this to read goal_pose
    # tool_length: 0.15  # metres from the flange to the rod's tip, or touch
    # table_height: 0.0  # metres in fr3_link0, or touch
    # object_offset: [0.0, 0.0, -0.02]  # the puck's centre, in its marker's frame

    # obstacles:  # all that the arm can reach: see docs/obstacles.md
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
