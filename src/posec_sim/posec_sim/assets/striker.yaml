# The paper's arm hits a ball towards a goal that has a backstop.
name: striker
arm:
  model: striker_arm.xml
  joints: [shoulder_pan, shoulder_lift, upper_arm_roll, elbow_flex, forearm_roll, wrist_flex, wrist_roll]
  hand: hand
  tool_axis: [1, 0, 0]
  start: [0, 0, 0, 0, 0, 0, 0]
control: {mode: effort, rate: 20, frame: task}
# The arm starts on two joint stops and swings fast, so only its torque is limited.
limits:
  torque: [3, 3, 3, 3, 3, 3, 3]
family:
  upper_arm_length: {kind: length, joint: elbow_flex, range: [0.2, 0.6]}
  forearm_length: {kind: length, joint: wrist_flex, range: [0.1, 0.5], nominal: 0.291}
reachable: {sum: [upper_arm_length, forearm_length], above: 0.6}
task:
  kind: strike
  judged: closest
  duration: 5
  table: -0.325
  goal: [[0.15, 0.7], [0.1, 1.0], [-0.323, -0.323]]
  radius: 0.08
  object:
    shape: sphere
    radius: 0.05
    height: 0.11
    mass: [0.15708, 0.15708]
    slide_damping: 0.5
    slide_armature: 0.1
    place: [0.5, -0.175]
probes: {count: 5, duration: 0.2, amplitude: 0.7, clearance: 0.25}
training: {steps: 2500000, duration: 1.5, discount: 0.98, retries: 0.2, edges: 0.5, entropy: -1}
