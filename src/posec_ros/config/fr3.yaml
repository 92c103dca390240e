# A Franka FR3 under franka_ros2. The bundle knows the driver's names: only the tracker's are yours to set.
/**:
  ros__parameters:
    bundle: fr3_pusher
    driver: external
    speed: 0.3  # raise it to 1.0 once a slow run has gone well
    hand_topic: end_effector_pose  # the rod's tip
    object_topic: object_pose  # the puck's centre
    goal: [0.5, 0.0, 0.0]  # in fr3_link0; remove this to read goal_pose
