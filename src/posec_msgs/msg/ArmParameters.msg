string[] names
float64[] values
