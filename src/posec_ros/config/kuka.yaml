# A KUKA LBR iiwa or Med under lbr_fri_ros2_stack: see docs/drivers.md. Set your bundle and your tracker's topics.
/**:
  ros__parameters:
    bundle: my_bundle  # the folder that `posec train` made for this arm, relative to this file
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well

    joint_states_topic: lbr/joint_states  # measured only with open_loop: false in the driver's lbr_system_config.yaml
    command_topic: lbr/joint_trajectory_controller/joint_trajectory
    joint_names: [lbr_A1, lbr_A2, lbr_A3, lbr_A4, lbr_A5, lbr_A6, lbr_A7]
    base_frame: lbr_link_0

    hand_topic: end_effector_pose  # the tool's tip, or any marker on the hand if tool_length is given
    object_topic: object_pose
    # tool_length: 0.15  # metres from the flange to the tool's tip, or touch
    # table_height: 0.0  # metres in lbr_link_0, or touch

    # obstacles:  # all that the arm can reach: see docs/obstacles.md
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
