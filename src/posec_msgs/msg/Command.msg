# A request to the guard. One with any lease but the current one is ignored.
uint64 lease
# Torques without gravity, or position targets, in the bundle's joint order.
float64[] values
# Seconds until the next request.
float64 duration
# Hands the arm back. With a `fault`, the guard latches that as the reason for the stop.
bool release
string fault
