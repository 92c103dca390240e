# Made by `posec init`. Train it with `posec train THIS_FILE --out FOLDER`.
# Units are SI, angles are radians, and each list has one value for each joint.
name: "slim_arm_push"

arm:
  model: "slim_arm.urdf"  # relative to this file
  joints: ["waist", "shoulder", "elbow", "pitch", "roll"]  # from base to hand; others are held at zero
  hand: "tool0"  # the link that carries the tool
  frame: "base_link"  # the model's base, as your driver names it
  tool_axis: [0.0, 0.0, 1.0]  # where the tool points, in the hand's frame
  tool_radius: 0.009002  # the tool is a rod, and the only part that touches things
  start: [1.2e-08, 0.2969, 1.783, 0.943, 0.03882]  # check that your arm can stand like this
  # The model's own values where it has them, and guesses where it does not.
  # The links weigh [1.5, 0.9, 0.8, 0.18, 0.45] kg. If that is wrong, mend the model and run `posec init` again.
  armature: [0.009664, 0.009664, 0.009664, 0.009664, 0.009664]
  damping: [0.01933, 0.01933, 0.01933, 0.01933, 0.01933]
  friction: [0.02899, 0.02899, 0.02899, 0.02899, 0.02899]

control:
  mode: "position"  # position or effort; position stays safe if this computer dies
  rate: 10
  command_delay: [0, 0.02]
  # Position mode: how your driver follows a target. These gains are guesses for the simulator.
  stiffness: [156.7, 226.1, 98.74, 12.03, 8.809]
  damping: [7.833, 11.31, 4.937, 0.6014, 0.4405]
  hand_speed: 0.225  # along each axis
  keep_orientation: false  # hold the tool as it is at the start pose
  # Effort mode: the most torque that the policy asks for, on top of gravity.
  torque: [0.5076, 0.7007, 0.3468, 0.1059, 0.09695]

# The guard enforces these. Narrow them to your cell: nothing else knows of its obstacles.
limits:
  torque: [40.0, 40.0, 20.0, 10.0, 4.412]
  lower: [-2.68, -1.68, -2.48, -1.88, -3.022]
  upper: [2.68, 1.68, 2.48, 1.88, 3.022]
  speed: [1.0, 1.0, 1.0, 1.0, 1.0]
  acceleration: 6
  workspace: [[-1.271, 1.271], [-1.271, 1.271], [0.01449, 1.371]]  # of the tool's tip, along x, y and z

sensors:
  pose_noise: 0.001
  pose_latency: [0, 0.03]
  angle_noise: 0.00005
  velocity_noise: 0.002

# What you do not know of your arm. Calibration estimates each entry, and refuses an arm outside a range.
# Other kinds are mass, damping, gain (all factors, as friction is) and delay.
family:
  "elbow_length": {kind: length, joint: "elbow", range: [0.3401, 0.3611]}
  "pitch_length": {kind: length, joint: "pitch", range: [0.291, 0.309]}
  tool_length: {kind: tool, range: [0.04501, 0.15]}  # from the hand link to the tracked tip
  payload: {kind: payload, range: [0.0, 0.09575]}
  friction: {kind: friction, range: [0.5, 2]}
  encoder_offset: {kind: encoder_offset, range: [-0.005, 0.005]}
  tracker_offset: {kind: tracker_offset, range: [-0.02, 0.02]}
  tracker_rotation: {kind: tracker_rotation, range: [-0.035, 0.035]}

task:
  kind: push
  duration: 10
  table: 0.0  # its height
  goal: [[0.3665, 0.4473], [-0.08561, 0.08561], [0.001, 0.001]]  # along x, y and z
  radius: 0.02416  # the puck must end this close to the goal
  object:
    radius: 0.03221
    height: 0.03221
    mass: [0.03045, 0.1218]
    friction: [0.2, 0.6]
    offset: [[-0.08081, 0.08081], [-0.1712, 0.1712]]  # where it starts, from the goal, along x and y
    distance: [0.06849, 0.1712]

probes:
  count: 5
  duration: 1.8  # of each
  amplitude: 0.4  # radians from the start pose or, in effort mode, a share of control.torque
  clearance: 0.08038  # above the table

training:
  steps: 2500000
  batch_arms: 256
  updates: 12
  discount: 0.96
  lookahead: 5
  retries: 0.3
  probe_candidates: 150
  estimator_arms: 4000
