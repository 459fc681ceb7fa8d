"""The ways in which characters name their shape keys, and which channels drive each.

A line has a key's spellings, then after a colon its channels, each perhaps with a weight. Spellings
are in lower case, with no separators and no prefix. A star stands for each side in turn: l and r in
a spelling, Left and Right in a channel. Two stars are both sides at once, and ~ is the other side.
"""

import re
from typing import NamedTuple

from charface.face.channels import SIDES, WEIGHTS, opposite


class Role(NamedTuple):
    """What one key is for."""

    name: str
    pushes: dict[str, float]  # by channel


class Scheme(NamedTuple):
    name: str
    roles: dict[str, Role]  # by spelling


def _scheme(name: str, table: str) -> Scheme:
    roles = {}
    for line in filter(None, map(str.strip, table.splitlines())):
        spellings, channels = (part.split() for part in line.split(":"))
        for side in SIDES if "*" in spellings[0] else SIDES[:1]:
            pushes: dict[str, float] = {}
            for channel, _, weight in (each.partition("=") for each in channels):
                sided = channel.replace("~", opposite(side))
                both = [sided.replace("**", each) for each in SIDES] if "**" in sided else [sided]
                pushes |= {each.replace("*", side): float(weight or 1) / len(both) for each in both}
            role = Role(spellings[0].replace("*", side), pushes)
            spellings_here = spellings + ["*" + each[:-1] for each in spellings if each[-1] == "*"]
            for spelling in spellings_here:
                for mark in (side[0].lower(), side.lower()):
                    roles[spelling.replace("*", mark)] = role
    return Scheme(name, roles)


_STEMS = dict.fromkeys(re.sub("(Left|Right)$", "*", name) for name in WEIGHTS)
_ARKIT = "\n".join(f"{stem.lower()}: {stem}" for stem in _STEMS)
ARKIT = _scheme("ARKit", _ARKIT)

# Each of these covers a whole face. A character is driven by the one that it has most of.
WHOLE = (
    ARKIT,
    _scheme(
        "Character Creator",
        _ARKIT
        + """
        browraiseinner*: BrowInnerUp
        browraiseouter*: BrowOuterUp*
        browdrop*: BrowDown*
        eyellookl: EyeLookOutLeft
        eyellookr: EyeLookInLeft
        eyerlookl: EyeLookInRight
        eyerlookr: EyeLookOutRight
        eye*lookup: EyeLookUp*
        eye*lookdown: EyeLookDown*
        cheekraise*: CheekSquint*
        cheekpuff*: CheekPuff
        mouthpuckerup*: MouthPucker
        mouthpuckerdown*: MouthPucker
        mouthfunnelup*: MouthFunnel
        mouthfunneldown*: MouthFunnel
        mouthrollinupper: MouthRollUpper
        mouthrollinlower: MouthRollLower
        mouthrollinupper*: MouthRollUpper
        mouthrollinlower*: MouthRollLower
        mouthupupper*: MouthUpperUp*
        mouthdownlower*: MouthLowerDown*
        """,
    ),
    _scheme(
        "VALID",
        """
        *eyecloseh: EyeBlink*
        *eyeopenh: EyeWide*
        *squinth: EyeSquint*=0.6
        *lowlidh: CheekSquint*=0.6
        *browuph: BrowInnerUp
        llbrowuph: BrowOuterUpLeft
        rrbrowuph: BrowOuterUpRight
        *browdownh: BrowDown*
        llbrowdownh: BrowDownLeft=0.5
        rrbrowdownh: BrowDownRight=0.5
        mouthopenh: LipGap=1.3
        jawfronth: JawForward
        *jawh: Jaw*
        *smilecloseh: MouthSmile*
        *mouthsadh: MouthFrown*
        *lipuph: MouthUpperUp*
        *lipdownh: MouthLowerDown*
        *lipsideh: Mouth*
        *lipcornerh: MouthStretch*=0.6 MouthDimple*=0.4
        *disgusth: NoseSneer*=0.7
        *blowh: CheekPuff
        kissh: MouthPucker=0.8
        uhooh: MouthFunnel=0.7
        chinh: MouthShrugLower=0.6
        mpbuph: MouthRollUpper MouthPress**=0.5
        mpbdownh: MouthRollLower MouthPress**=0.5
        outmiddletgh: TongueOut
        """,
    ),
    _scheme(
        "SRanipal",
        """
        eye*blink: EyeBlink*
        eye*wide: EyeWide*
        eye*squeeze: EyeSquint*=0.5
        eye*up: EyeLookUp*
        eye*down: EyeLookDown*
        eyell: EyeLookOutLeft
        eyelr: EyeLookInLeft
        eyerl: EyeLookInRight
        eyerr: EyeLookOutRight
        jawopen: LipGap
        jawforward: JawForward
        jaw*: Jaw*
        mouthapeshape: MouthClose
        mouthpout: MouthPucker
        mouthsmile*: MouthSmile*
        mouthsad*: MouthFrown*
        mouthupper*: Mouth*
        mouthlower*: Mouth*
        mouthupperup*: MouthUpperUp*
        mouthlowerdown*: MouthLowerDown*
        mouthupperoverturn: MouthFunnel
        mouthloweroverturn: MouthFunnel
        mouthupperinside: MouthRollUpper
        mouthlowerinside: MouthRollLower
        mouthloweroverlay: MouthShrugLower
        cheekpuff*: CheekPuff
        tonguelongstep1: TongueOut
        """,
    ),
    _scheme(
        "FACS",
        """
        innerbrowraiser: BrowInnerUp
        *outerbrowraiser: BrowOuterUp*
        browlowerer: BrowDown**
        *upperlidraiser: EyeWide*
        *cheekraiser: CheekSquint*
        lidtightener: EyeSquint**
        *eyeclosed: EyeBlink*
        nosewrinkler: NoseSneer**
        upperlipraiser: MouthUpperUp**
        *lipcornerpuller: MouthSmile*
        dimpler: MouthDimple**
        lipcornerdepressor: MouthFrown**
        lowerlipdepressor: MouthLowerDown**
        chinraiser: MouthShrugLower
        lippuckerer: MouthPucker
        lipstretcher: MouthStretch**
        lipfunneler: MouthFunnel
        lippressor: MouthPress**
        lipsuck: MouthRollLower=0.5 MouthRollUpper=0.5
        jawdrop: LipGap=1.3
        eyesturn*: EyeLookOut*=0.5 EyeLookIn~=0.5
        eyesup: EyeLookUp**
        eyesdown: EyeLookDown**
        """,
    ),
)

_VISEMES = """
    aa a ah あ: VisemeAA
    ee e eh え: VisemeEE
    ih i ii い: VisemeIH
    oh o お: VisemeOH
    ou u uu oo う: VisemeOU
    pp mbp bmp: VisemePP
"""
VISEMES = _scheme("Visemes", _VISEMES)

# These supply, in this order, what is still missing: a blink, a smile, speech and so on.
PARTIAL = (
    VISEMES,
    _scheme(
        "Simple keys",
        """
        blink* eyeclose* eyeclosed* eyesclosed* wink* blinking*: EyeBlink*
        ウィンク2 ウィンク２: EyeBlinkLeft
        ウィンク2右 ウィンク２右 ｳｨﾝｸ２右: EyeBlinkRight
        smile*: MouthSmile*
        frown*: MouthFrown*
        browup* browsup* browraise*: BrowInnerUp=0.6 BrowOuterUp*=0.4
        browsdown*: BrowDown*
        look* eyeslook*: EyeLookOut*=0.5 EyeLookIn~=0.5
        lookup: EyeLookUp**
        lookdown: EyeLookDown**
        mouthopen openmouth mouthopened: LipGap=1.6
        """,
    ),
    _scheme(
        "Simple keys",
        """
        blink eyesclosed eyeclose eyeclosed eyesclose closeeyes まばたき: EyeBlink**
        smile mthfun にやり: MouthSmile**
        frown mthangry: MouthFrown**
        eyespread: EyeWide**
        browup browsup browraise brwsurprised: BrowInnerUp=0.6 BrowOuterUp**=0.4
        browdown browsdown brwangry angledeyebrows: BrowDown**
        """,
    ),
)

# For a VRM's presets, in version 0 and 1.
PRESETS = (
    _scheme(
        "VRM presets",
        _VISEMES
        + """
        blink*: EyeBlink*
        look*: EyeLookOut*=0.5 EyeLookIn~=0.5
        lookup: EyeLookUp**
        lookdown: EyeLookDown**
        fun relaxed: MouthSmile**=0.7
        angry: BrowDown**=0.6
        """,
    ),
    _scheme("VRM presets", "blink: EyeBlink** \n joy happy: MouthSmile**=0.5"),
)
