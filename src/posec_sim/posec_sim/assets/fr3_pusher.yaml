# A Franka FR3 pushes a puck across a table with a rod, through a trajectory controller.
name: fr3_pusher
arm:
  model: fr3.xml
  joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
  hand: fr3_link8
  tool_radius: 0.01
  start: [0, -0.15, 0, -2.1, 0, 1.95, 0.785]
  frame: fr3_link0
  # Fitted by `posec init` around the collision meshes of MuJoCo Menagerie's franka_fr3 (Apache-2.0).
  body:
    - {link: fr3_link0, ends: [[-0.0058, 0.0004, 0.059], [-0.0236, -0.0002, 0.0277]], radius: 0.1022}
    - {link: fr3_link0, ends: [[-0.1081, 0.0538, 0.0209], [-0.1119, -0.0472, 0.0243]], radius: 0.0495}
    - {link: fr3_link1, joint: fr3_joint1, ends: [[0.0002, -0.0005, -0.1772], [0.0005, -0.0744, -0.0002]], radius: 0.0575}
    - {link: fr3_link1, joint: fr3_joint1, ends: [[-0.0016, 0.0121, -0.1563], [0.0, -0.0343, 0.0181]], radius: 0.0625}
    - {link: fr3_link2, joint: fr3_joint2, ends: [[0.0013, -0.1611, -0.0084], [0.0001, 0.0166, 0.0354]], radius: 0.0634}
    - {link: fr3_link2, joint: fr3_joint2, ends: [[-0.0005, -0.0001, 0.0742], [-0.0003, -0.1783, 0.0007]], radius: 0.0578}
    - {link: fr3_link3, joint: fr3_joint3, ends: [[0.0831, 0.0427, 0.0004], [-0.0007, 0.0006, -0.0807]], radius: 0.0694}
    - {link: fr3_link4, joint: fr3_joint4, ends: [[0.0001, 0.0, 0.0423], [-0.082, 0.0844, 0.0014]], radius: 0.0695}
    - {link: fr3_link5, joint: fr3_joint5, ends: [[0.0008, 0.0103, -0.2428], [-0.0003, 0.0639, 0.0029]], radius: 0.0676}
    - {link: fr3_link6, joint: fr3_joint6, ends: [[0.0882, -0.0158, -0.0003], [0.0036, -0.0009, 0.0078]], radius: 0.0569}
    - {link: fr3_link6, joint: fr3_joint6, ends: [[0.0872, 0.0377, -0.001], [-0.0034, 0.0175, 0.0122]], radius: 0.0518}
    - {link: fr3_link7, joint: fr3_joint7, ends: [[0.0541, 0.029, 0.0783], [0.0312, 0.0518, 0.0816]], radius: 0.0316}
    - {link: fr3_link7, joint: fr3_joint7, ends: [[0.0122, 0.0124, 0.0751], [-0.0047, -0.0046, 0.0744]], radius: 0.0496}
  never_touch: [[fr3_link5, fr3_link7]]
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
    rod_friction: [0.1, 0.9]
    offset: [[-0.12, 0.12], [-0.25, 0.25]]
    distance: [0.1, 0.25]
probes: {count: 4, duration: 1.6, amplitude: 0.5, clearance: 0.05, sweep: 5.6}
# The shipped bundle, and with it the shipped parent, is made with `--preset thorough`.
training:
  steps: 1200000
  batch_arms: 128
  updates: 12
  discount: 0.96
  retries: 0.3
  probe_candidates: 75
  mixture_arms: 128
  evaluation_arms: 100
  evaluation_episodes: 5
