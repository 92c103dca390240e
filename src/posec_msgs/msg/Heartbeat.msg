string node
# What the node is doing, in words.
string state
