"""The EM algorithm for a model with a latent variable or censoring."""
