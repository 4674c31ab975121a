"""The calls that choose among the ways of running a plan."""
