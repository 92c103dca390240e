# A UR arm under Universal_Robots_ROS2_Driver: see docs/drivers.md. Set your bundle and your tracker's topics.
/**:
  ros__parameters:
    bundle: my_bundle  # the folder that `posec train` made for this arm, relative to this file
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well

    joint_states_topic: joint_states
    command_topic: scaled_joint_trajectory_controller/joint_trajectory
    joint_names: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    base_frame: base_link  # not base, which is half a turn from it
    efforts: false  # the driver reports motor currents
    speed_scaling_topic: speed_scaling_state_broadcaster/speed_scaling  # the pendant's slider must be at 100%

    hand_topic: end_effector_pose  # the tool's tip, or any marker on the hand if tool_length is given
    object_topic: object_pose
    # tool_length: 0.15  # metres from the flange to the tool's tip, or touch
    # table_height: 0.0  # metres in base_link, or touch

    # obstacles:  # all that the arm can reach: see docs/obstacles.md
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
