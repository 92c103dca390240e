# A Franka FR3 pushes a puck across a table with a rod, through a trajectory controller.
name: fr3_pusher
arm:
  model: fr3.xml
  joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
  hand: fr3_link8
  tool_radius: 0.01
  start: [0, -0.15, 0, -2.1, 0, 1.95, 0.785]
  frame: fr3_link0
control:
  mode: position
  rate: 10
  command_delay: [0, 0]  # the family has the delay
  # The gains of fr3_arm_controller.
  stiffness: [600, 600, 600, 600, 250, 150, 50]
  damping: [30, 30, 30, 30, 10, 10, 5]
  hand_speed: 0.25
  keep_orientation: true
  frame: task
# Far enough inside the robot's own limits that its allowed speed is never below ours.
limits:
  torque: [87, 87, 87, 87, 12, 12, 12]
  torque_rate: 1000
  lower: [-2.4, -1.3, -2.5, -2.85, -2.6, 0.9, -2.8]
  upper: [2.4, 1.3, 2.5, -0.5, 2.6, 4.1, 2.8]
  speed: [1, 0.9, 1, 0.7, 1.2, 1.2, 1.2]
  acceleration: 6
  workspace: [[0.22, 0.8], [-0.5, 0.5], [0.018, 0.8]]
sensors:
  angle_noise: 0.00005
  velocity_noise: 0.002
  object_rate: 30
  object_gaps: 0.3
  worst: {pose_noise: 0.005, pose_latency: 0.22, object_rate: 15}
driver:
  # franka_ros2's /joint_states is a 30 Hz copy, which goes on after the robot has stopped.
  joint_states: franka/joint_states
  trajectory: fr3_arm_controller/joint_trajectory
  # From libfranka's rate_limiting.h.
  reflex:
    speed: [2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26]
    slope: [12, 5.17, 7, 8, 34, 11, 34]
    offset: [0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35]
    lower: [-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196]
    upper: [2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196]
family:
  tool_length: {kind: tool, range: [0.08, 0.25]}
  table_height: {kind: table, range: [-0.1, 0.1]}
  payload: {kind: payload, range: [0, 0.5]}
  friction: {kind: friction, range: [0.1, 2]}
  servo_gain: {kind: servo_gain, range: [0.6, 30]}
  delay: {kind: delay, range: [0, 0.09]}
  encoder_offset: {kind: encoder_offset, range: [-0.008727, 0.008727]}
  joint_shift: {kind: joint_shift, range: [-0.002, 0.002]}
  joint_tilt: {kind: joint_tilt, range: [-0.0035, 0.0035]}
  tracker_scale: {kind: tracker_scale, range: [-0.015, 0.015]}
  # The marker and the tracker may be anywhere. These ranges are only the simulator's.
  marker_x: {kind: marker_offset, axis: x, range: [-0.02, 0.02]}
  marker_y: {kind: marker_offset, axis: y, range: [-0.02, 0.02]}
  marker_z: {kind: marker_offset, axis: z, range: [-0.0005, 0.0005]}  # unless the tool's length is known
  tracker_offset: {kind: tracker_offset, range: [-0.02, 0.02]}
  tracker_rotation: {kind: tracker_rotation, range: [-0.034907, 0.034907]}
task:
  kind: push
  duration: 10
  goal: [[0.45, 0.57], [-0.12, 0.12], [0.001, 0.001]]
  radius: 0.03
  object:
    radius: 0.04
    height: 0.04
    mass: [0.05, 0.2]
    friction: [0.2, 0.6]
    offset: [[-0.12, 0.12], [-0.25, 0.25]]
    distance: [0.1, 0.25]
probes: {count: 4, duration: 1.6, amplitude: 0.5, clearance: 0.05, sweep: 5.6}
training: {steps: 1200000, batch_arms: 128, updates: 12, discount: 0.96, retries: 0.3, probe_candidates: 150}
