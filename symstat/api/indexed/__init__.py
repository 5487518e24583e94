"""The plans of requests about chains and indexed parameters."""
