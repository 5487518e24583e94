"""Verification from the density alone. Nothing here imports a rule."""
