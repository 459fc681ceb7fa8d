"""`charface bind`: it renders a head, shows it to MediaPipe, and makes the solver's binding.

A landmark is the skin that follows it through three renders: neutral, jaw open and eyes shut. A
bare head is first given brows, lashes and lips. Further renders vary controls, rotation, light,
shape, blur, tone and noise. A regression gives each control's effect, the drift with rotation, and
the remaining covariance. Other faces show only part of one head's effects, so these are shrunk,
most in fine detail.

To renew `rig/demo_head.binding.npz`, copy over it the result of
`charface bind src/charface/rig/demo_head.dna --pictures 4800`.
"""
