# No weights means that the last calibration was withdrawn.
string bundle_id
string bundle_name
string[] names
float64[] values
# Standard deviations.
float64[] uncertainties
# One for each base policy. They sum to 1.
float64[] weights
# Seconds by which the hand's pose lags the joint states.
float64 pose_latency
# RMS misfit of the measured poses, in metres.
float64 residual
# The frame that the tracker's poses were taken in. Empty means the arm's base.
string frame
