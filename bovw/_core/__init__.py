"""What every layer may use: errors, progress, and the schema of an estimator."""
