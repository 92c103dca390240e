# The guard's heartbeat.
# The current lease, or 0 while no node may move the arm.
uint64 lease
string owner
# A lease is out, or the arm is being braked.
bool moving
# Tells one guard from another.
uint64 instance
bool simulated
# A node is about to ask for the arm.
bool wanted
# While wanted: the driver publishes joint states and takes commands, and policy_node can stand in for the guard.
bool connected
# Counts stops, so that a request made before a stop cannot start the arm after it.
uint32 stops
# Seconds since the last of them, for a node that was asked to move before it had heard the guard.
float64 since_stop
# Why the arm is stopped, and the name of an error code of Calibrate.action. Empty if it is not.
string fault
string code
# While the arm moves: the link that is nearest to something, that obstacle or other link, and the metres between them
# beyond the margin. The names are empty if nothing is watched.
string nearest_link
string nearest_obstacle
float64 clearance
# The last command to the driver, in the bundle's joint order. A stand-in goes on from it.
float64[] command
