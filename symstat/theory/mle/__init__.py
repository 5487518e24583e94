"""Maximum likelihood estimators, with the argument that the maximum is global."""
