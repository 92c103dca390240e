string node
# What the node is doing, in words.
string state
# Tells an idle guard to listen to the joint states.
bool wants_arm
bool hears_joints
