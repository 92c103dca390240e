uint8 FINISHED=0
uint8 STOPPED=1
# The arm no longer matches its calibration.
uint8 ARM_CHANGED=2

uint8 code
bool success
# The last measured distance to the goal, in metres.
float64 distance
string message
