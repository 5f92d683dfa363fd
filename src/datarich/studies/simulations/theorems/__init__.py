"""Studies that put the thesis's numbered results on trial, each with the estimator it is about."""
