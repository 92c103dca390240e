# The nodes' parameters, with their defaults. Copy this file, and pass it as `config:=FILE` or `--config FILE`.
# Rates, scales and limits are not here: they belong to the bundle. Paths are relative to this file.
/**:
  ros__parameters:
    bundle: pusher  # a shipped name, or a folder
    driver: sim  # sim or external; a node that is started by itself assumes external
    use_sim_time: false
    episodes: 3  # how many autostart runs; 0 is no end
    speed: 1.0  # from 0.1 to 1: slows homing, probes and policy
    gravity: driver  # who adds gravity torque in effort mode: driver or posec
    tracker: always  # when the hand is tracked: always, only during calibration, or none

    # Measured with a ruler, in metres. One of the two may be `touch` instead.
    # tool_length: 0.15  # from the flange to the tip; without it, the marker must be level with the tip
    # table_height: 0.0  # in base_frame; without it, the table is found under object and goal

    # What the whole arm stays clear of, in base_frame: see docs/obstacles.md.
    # obstacles:  # by name
    #   wall: {shape: plane, position: [0.9, 0.0, 0.0], normal: [-1.0, 0.0, 0.0]}
    #   post: {shape: cylinder, position: [0.5, 0.6, 0.5], radius: 0.02, height: 1.0, margin: 0.05}
    #   screen: {shape: box, position: [0.0, -0.7, 0.3], size: [0.6, 0.05, 0.4], rpy: [0.0, 0.0, 0.3]}

    # The driver. What is commented out comes from the bundle.
    # joint_names: [a1, a2, a3]  # the driver's names, in the order of the bundle's joints
    # controller_joints: [a3, a1, a2]  # the same names, in the order of the effort controller's `joints`
    # base_frame: world  # the frame in which the bundle's model stands
    # joint_states_topic: joint_states
    # command_topic: effort_controller/commands
    efforts: true  # false if the joint states' `effort` is not in N·m
    # speed_scaling_topic: speed_scaling  # a speed slider, in percent, which must be at 100

    # The tracker. Its poses may be in any frames that TF links with each other.
    hand_topic: end_effector_pose
    object_topic: object_pose
    goal_topic: goal_pose
    # hand_frame: tag_1  # read this frame from TF, instead of the topic
    # object_frame: tag_2
    # goal_frame: tag_3
    # goal: [0.5, 0.0, 0.0]  # a fixed goal in base_frame, instead of the topic
    # object_offset: [0.0, 0.0, -0.02]  # the object's centre, in the frame of its marker

    # Seconds of silence after which the arm is stopped.
    state_timeout: 0.07
    heartbeat_timeout: 0.07
    pose_timeout: 0.5

    # calibration_folder: ~/.ros/posec  # every calibration is saved here, and the newest is reloaded
    # calibration_file: monday.json  # load this one instead
    # fit: {length_unit: mm}  # how `posec fit` reads recordings: see docs/fit.md

    # The simulator.
    # arm_seed: 7  # picks the arm and its scenes
    # arm: {upper_arm_length: 0.45}  # fixes parameters by name
    # start_angles: [0.0, 0.0, 0.0]  # where the arm is at first
    # state_rate: 100.0  # joint states a second
    real_time_factor: 1.0  # any other value needs use_sim_time
    viewer: false
    condition: as_trained  # of drake_node's cell: see docs/second-engine.md
