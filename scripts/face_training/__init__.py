"""Makes the learned estimator's weights. `python -m scripts.face_training --help` says how."""
