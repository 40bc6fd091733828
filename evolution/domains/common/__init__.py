"""Components that several domains use: CPPNs, a 3-D renderer, and recovery from damage."""
