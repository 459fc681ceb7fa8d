"""Gives a head ARKit's 52 blendshapes. `rig_pass.py` has the steps in order.

*Face space* has its origin midway between the eyes, X to the character's left, Y up and Z forward.
Its unit is the distance between the eyes' centres, which is 63 mm on a person.

MediaPipe's landmarks are found on renders, and checked against the mesh's shape and colours. The
skin is warped onto a template, with the lips told apart along the surface, and takes its motion at
its own scale. The template's shapes are the mean of ICT-FaceKit's and Mika Suominen's for
MakeHuman: see data/NOTICE.txt. Blinks are built from each eye's opening. Eyeballs and teeth move as
solids, and `mouthClose` is solved to undo `jawOpen` at the lips.
"""
