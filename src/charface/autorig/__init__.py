"""Auto-rigging: joint prediction and skin weight inference for a bare humanoid mesh.

*Character space* has Z up. The character faces -Y, with its left at +X. Its 65 *landmarks* are the
52 humanoid joints and the tips of the last bones. A *prop* is a rigid accessory, such as a sword.

1. The surface is sampled by area and cut into patches, so tessellation does not matter.
2. A transformer lets each patch vote for every joint. Predictions from several sides find up, and
   the front is where votes agree best, helped by the feet and the format's custom. Two
   predictions, one reflected, place the joints, or four if unsure. Bent joints are moved outward,
   since the network cuts corners. Scattered votes give a warning.
3. A second network predicts each hand from up to four close views, without any loose sleeve.
4. A small decoder infers weights from nearby patches and bones. Leaks across gaps are removed, and
   the rest smoothed along the welded surface.

Shapes that mislead the networks have modules of their own: `bases.py`, `large_heads.py`,
`appendages.py`, `busts.py`, `garments.py` and `arm_gaps.py`. `stretch.py` checks the result, and
warns of none of the 90 training rigs.
"""
