"""The estimator "learned". MODEL_CARD.md says how `training/face/` makes its weights.

For each frame, a scorer approximates MediaPipe's scores, and `neutral.py` updates the neutral face.
That weighs the calmest frames most, for each half of the face, so a held smile is not absorbed;
before a calm frame, it subtracts a predicted expression. Offline it makes a first pass, and a
profile replaces it. A regressor then gives the 52 weights, `refinement.py` corrects them, and
`stabiliser.py` holds them still, even with smoothing off.
"""
