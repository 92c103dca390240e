# The paper's arm throws a ball from a cup into a box.
name: thrower
arm:
  model: thrower_arm.xml
  joints: [shoulder_pan, shoulder_lift, upper_arm_roll, elbow_flex, forearm_roll, wrist_flex, wrist_roll]
  hand: hand
  start: [0, 0, 0, 0, 0, 0, 0]
control: {mode: effort, rate: 20, frame: task}
# The arm starts on a joint stop and swings fast, so only its torque is limited.
limits:
  torque: [10, 10, 10, 10, 15, 15, 15]
family:
  upper_arm_length: {kind: length, joint: elbow_flex, range: [0.2, 0.6]}
  forearm_length: {kind: length, joint: wrist_flex, range: [0.1, 0.5], nominal: 0.291}
task:
  kind: throw
  judged: landing
  duration: 5
  table: -0.325
  goal: [[0.275, 0.875], [0.2, 0.8], [-0.328, -0.328]]
  radius: 0.08
  object:
    shape: sphere
    radius: 0.03
    height: 0.06
    mass: [0.002827, 0.002827]
    # Where the ball settles in the cup.
    held: [-0.0370, -0.0070, 0.1032]
probes: {count: 5, duration: 0.2, amplitude: 0.7, clearance: 0.25}
training:
  steps: 2600000
  duration: 1.2
  discount: 0.98
  learning_rate: 0.0025
  memory: 1000000
  retries: 0.25
  edges: 1
  entropy: -1
