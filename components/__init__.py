"""One short module per DVC stage: read params, call the library, log to MLflow."""
