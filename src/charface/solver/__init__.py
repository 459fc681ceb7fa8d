"""From landmarks to controls, by analysis by synthesis.

The model is the neutral face, plus each control's effect as a binding measured it, plus the rig's
own non-linearity. Landmarks are aligned to it with scale, by the points that expressions leave
alone. `solve.py` states the objective, and takes any 3D landmarks.

For MediaPipe's 478, `vision/estimators/face_solver.py` adds the prior. The mapping's channels are
unknowns too, since they say which controls go together. A channel's penalty falls as its score
rises, and agreeing scores favour symmetry. Live, a still face is held to its last frame.
"""
