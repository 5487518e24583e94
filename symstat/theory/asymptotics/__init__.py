"""Large-sample theory of the maximum likelihood estimator."""
