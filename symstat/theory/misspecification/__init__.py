"""The MLE when the data come from another distribution."""
