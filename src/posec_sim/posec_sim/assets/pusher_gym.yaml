# Gymnasium's Pusher, whose puck weighs 8 mg. The hand sinks into it, so this is for comparison with published work.
name: pusher_gym
arm:
  model: paper_arm.xml
  joints: [shoulder_pan, shoulder_lift, upper_arm_roll, elbow_flex, forearm_roll, wrist_flex, wrist_roll]
  hand: hand
  tool_axis: [1, 0, 0]
  start: [0, 0, 0, 0, 0, 0, 0]
control: {mode: effort, rate: 20}
# The arm starts on two joint stops and swings fast, so only its torque is limited.
limits:
  torque: [2, 2, 2, 2, 2, 2, 2]
family:
  upper_arm_length: {kind: length, joint: elbow_flex, range: [0.2, 0.6]}
  forearm_length: {kind: length, joint: wrist_flex, range: [0.1, 0.5], nominal: 0.291}
reachable: {sum: [upper_arm_length, forearm_length], above: 0.6}
task:
  kind: plough
  duration: 5
  table: -0.325
  goal: [[0.45, 0.45], [-0.05, -0.05], [-0.323, -0.323]]
  radius: 0.05
  object:
    radius: 0.05
    height: 0.1
    mass: [7.854e-6, 7.854e-6]
    slide_damping: 0.5
    offset: [[-0.2, 0.2], [-0.3, 0]]
    distance: [0.17, 1]
# The clearance keeps the fingers above the puck, whichever way they point.
probes: {count: 5, duration: 0.2, amplitude: 1, clearance: 0.25}
training: {steps: 4000000, updates: 6, discount: 0.95}
