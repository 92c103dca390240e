"""What a user could run instead of POSEC. Each meets the same arms and episodes."""
