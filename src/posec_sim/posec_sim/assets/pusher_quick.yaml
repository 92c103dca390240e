# Pusher in the task's frame. It learns in about half the steps, and fails a little more often near the arm's base.
name: pusher_quick
arm:
  model: paper_arm.xml
  joints: [shoulder_pan, shoulder_lift, upper_arm_roll, elbow_flex, forearm_roll, wrist_flex, wrist_roll]
  hand: hand
  tool_axis: [1, 0, 0]
  start: [0, 0, 0, 0, 0, 0, 0]
control: {mode: effort, rate: 20, frame: task}
# The arm starts on two joint stops and swings fast, so only its torque is limited.
limits:
  torque: [2, 2, 2, 2, 2, 2, 2]
family:
  upper_arm_length: {kind: length, joint: elbow_flex, range: [0.2, 0.6]}
  forearm_length: {kind: length, joint: wrist_flex, range: [0.1, 0.5], nominal: 0.291}
reachable: {sum: [upper_arm_length, forearm_length], above: 0.6}
task:
  kind: push
  duration: 5
  table: -0.325
  goal: [[0.45, 0.45], [-0.05, -0.05], [-0.323, -0.323]]
  radius: 0.05
  object:
    radius: 0.05
    height: 0.1
    mass: [0.050265, 0.050265]
    slide_damping: 0.5
    offset: [[-0.2, 0.2], [-0.3, 0]]
    distance: [0.17, 1]
# The clearance keeps the fingers above the puck, whichever way they point.
probes: {count: 5, duration: 0.2, amplitude: 1, clearance: 0.25}
training:
  steps: 2000000
  duration: 3
  discount: 0.97
  learning_rate: 0.003
  memory: 400000
  polish: 0.3
  retries: 0.3
  edges: 0.7
