"""Puts a retargeted clip on the floor, and holds its planted feet and hands where they land."""

import numpy as np

from charface.character import humanoid
from charface.character.axes import UP
from charface.character.body_surface import TRUNK, BodySurface, Patch
from charface.character.contacts import Contact, find_contacts
from charface.character.foot_roll import bend_toes, settle_foot
from charface.character.limb_ik import Limb
from charface.character.motion import BALL, Motion
from charface.character.posed_body import PosedBody
from charface.geometry.arrays import Float64Array
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import matrices_from_rotvecs, unit
from charface.geometry.time_series import Timeline

# Lengths are in leg lengths.
_BEARING = 0.04  # a part that is this much higher than the lowest bears 1/e as much
_LAST_RESORT = 0.05
_NEAR_FLOOR = 0.35, 0.2  # a part that the source holds higher cannot lift the body: it is a hem
_RESTING = 0.02, 0.08  # the source's flesh is only estimated, so a lower part touches
_FREE_SECONDS, _LOCKED_SECONDS = 0.07, 20.0
_FARTHEST_LOCK = 0.3  # from where the clip alone would put the foot
_MOST_DROP = 0.25
_MOST_LEAN, _MOST_HEAD_LIFT = np.radians([35, 50])
_LEVER = 0.1, 0.25  # shoulders that are less far ahead of the spine do not come down as it bends
_STEEP = 0.2, 0.5  # sines: lowering the root of a more level limb does little for its reach
_SWIVELS, _SWIVEL_DAMPING = 2, 0.01
_HEIGHT_SECONDS, _SWAY_SECONDS, _DROP_SECONDS = 0.05, 0.1, 0.05


def keep_contacts(
    body: PosedBody, surface: BodySurface, motion: Motion, timeline: Timeline
) -> None:
    """Make `body` touch the floor where and when the source of `motion` does."""
    contacts = find_contacts(motion, timeline)
    patches = {}
    for side, foot in enumerate(humanoid.FEET):
        settle_foot(body, foot, contacts[foot], timeline)
        if _has_toes(body, foot):
            bend_toes(body, foot, contacts[foot])
        patches[foot] = surface.sole(side)
        patches[humanoid.HANDS[side]] = surface.hand(side)
    _set_height(body, surface, motion.heights, contacts, patches, timeline)
    _lift_body(body, surface, motion.heights, timeline)
    _lean_on_hands(body, contacts, patches, timeline)

    goals = {
        joint: _goal(body, joint, contact, patches[joint], timeline)
        for joint, contact in contacts.items()
    }
    _move_hips(body, goals, contacts, timeline)
    _lift_body(body, surface, motion.heights, timeline)  # leaning and reaching have lowered it
    for joint, goal in goals.items():
        contact = contacts[joint]
        if joint in humanoid.HANDS:  # a free hand goes with the hips
            goal = goal + (body.position(joint) - goal) * (1 - contact.grounded[:, None])
        Limb(body, joint).solve(goal, timeline)
        # The skin at the joint has changed shape with the limb.
        limb, lowest = Limb(body, joint), patches[joint].lowest(body)
        rise = (contact.height - lowest) * contact.planted
        rise += timeline.envelope((-lowest - rise).clip(0), _HEIGHT_SECONDS / 2)
        goal[:, 2] = limb.tip[:, 2] + rise
        limb.solve(goal, timeline)
    for elbow in humanoid.LOWER_ARMS:
        _swivel_up(body, elbow, surface.flesh([elbow]), timeline)
    for side, knee in enumerate(humanoid.LOWER_LEGS):
        _swivel_up(body, knee, surface.knee(side), timeline)


def _has_toes(body: PosedBody, foot: int) -> bool:
    return bool((body.rest[foot + 1] != body.rest[foot]).any())


def _set_height(
    body: PosedBody,
    surface: BodySurface,
    heights: Float64Array,
    contacts: dict[int, Contact],
    patches: dict[int, Patch],
    timeline: Timeline,
) -> None:
    """Raise or lower the body until what is lowest in the source is as high as it is there.

    `heights`, (frames, 22), are those of the source's flesh.
    """
    # Each part, its height, and its say. Heads and arms differ too much in size to have much.
    rigid = _rigid_parts(surface, heights)
    parts = [(patch, height * smoothstep(height, *_RESTING), 1.0) for patch, height in rigid]
    parts += [(patches[foot], contacts[foot].height, 1.0) for foot in humanoid.FEET]
    parts += [(patches[hand], contacts[hand].height, _LAST_RESORT) for hand in humanoid.HANDS]
    head = surface.flesh([humanoid.HEAD])
    parts.append((head, heights[:, humanoid.HEAD].clip(0), _LAST_RESORT))
    least = np.min([height for _, height, _ in parts], axis=0)
    lifts = [height - patch.lowest(body) for patch, height, _ in parts]
    weights = [say * np.exp((least - height) / _BEARING) for _, height, say in parts]
    body.hips[:, 2] += timeline.smooth(np.average(lifts, axis=0, weights=weights), _HEIGHT_SECONDS)


def _rigid_parts(surface: BodySurface, heights: Float64Array) -> list[tuple[Patch, Float64Array]]:
    """Return the parts that no IK keeps out of the floor, each with its height in the source."""
    knees = [
        (surface.knee(side), heights[:, knee]) for side, knee in enumerate(humanoid.LOWER_LEGS)
    ]
    trunk = [*TRUNK, *humanoid.UPPER_LEGS, *humanoid.UPPER_ARMS]
    return [*knees, (surface.flesh(TRUNK), heights[:, trunk].min(axis=1))]


def _lift_body(
    body: PosedBody, surface: BodySurface, heights: Float64Array, timeline: Timeline
) -> None:
    """Raise the body until its head, trunk and knees are out of the floor."""
    head, rigid = surface.flesh([humanoid.HEAD]), _rigid_parts(surface, heights)
    _lift_head(body, head, timeline)
    depths = [-patch.lowest(body) * smoothstep(height, *_NEAR_FLOOR) for patch, height in rigid]
    deepest = np.max([*depths, -head.lowest(body)], axis=0).clip(0)
    body.hips[:, 2] += timeline.envelope(deepest, _HEIGHT_SECONDS / 2)


def _lift_head(body: PosedBody, head: Patch, timeline: Timeline) -> None:
    """Tip a large head up out of the floor, so that the body need not hang from it."""
    depth = -head.lowest(body)
    if (depth > 0).any():
        lever = body.carried(humanoid.HEAD, head.points.mean(axis=0)) - body.position(humanoid.HEAD)
        angle = (depth / np.linalg.norm(lever, axis=1).clip(1e-9)).clip(0, _MOST_HEAD_LIFT)
        lift = np.cross(unit(lever), UP) * angle[:, None]
        body.rotate(humanoid.HEAD, matrices_from_rotvecs(timeline.smooth(lift, _HEIGHT_SECONDS)))


def _swivel_up(body: PosedBody, joint: int, patch: Patch, timeline: Timeline) -> None:
    """Swivel an elbow or a knee up out of the floor, about the line between its limb's ends."""
    for _ in range(_SWIVELS):
        depth = (-patch.lowest(body)).clip(0)
        if not depth.any():
            return
        root, middle, tip = (body.position(joint + each) for each in (-1, 0, 1))
        axis = unit(tip - root)
        rate = np.cross(axis, middle - root)[:, 2]  # of the joint's rise, for a radian
        angle = timeline.smooth(depth * rate / (rate**2 + _SWIVEL_DAMPING), _HEIGHT_SECONDS)
        swivel = matrices_from_rotvecs(axis * angle[:, None])
        body.rotate(joint - 1, swivel)
        body.rotate(joint + 1, swivel.swapaxes(1, 2))


def _lean_on_hands(
    body: PosedBody, contacts: dict[int, Contact], patches: dict[int, Patch], timeline: Timeline
) -> None:
    """Bend the spine where arms are too short to reach the floor, as in a crawl."""
    drops = []
    for hand in humanoid.HANDS:
        arm, contact = Limb(body, hand), contacts[hand]
        goal = arm.tip + np.outer(contact.height - patches[hand].lowest(body), UP)
        drops.append(_shortfall(arm, goal) * contact.grounded)
    if not np.any(drops):
        return
    shoulders = np.mean([body.position(joint) for joint in humanoid.UPPER_ARMS], axis=0)
    lever = (shoulders - body.position(humanoid.SPINE)) * (1, 1, 0)
    length = np.linalg.norm(lever, axis=1).clip(1e-9)
    angle = (np.max(drops, axis=0) / length).clip(max=_MOST_LEAN) * smoothstep(length, *_LEVER)
    lean = timeline.smooth(np.cross(UP, unit(lever)) * angle[:, None], _SWAY_SECONDS)
    rotations = matrices_from_rotvecs(lean)
    body.rotate(humanoid.SPINE, rotations)
    for joint in (*humanoid.UPPER_ARMS, humanoid.HEAD):  # they point where they did
        body.rotate(joint, rotations.swapaxes(1, 2))


def _goal(
    body: PosedBody, joint: int, contact: Contact, patch: Patch, timeline: Timeline
) -> Float64Array:
    """Return where an ankle or a wrist should be, (frames, 3)."""
    goal = body.position(joint)
    steps = timeline.steps(goal)
    if joint in humanoid.FEET:
        ball = body.rest[joint + 1] if _has_toes(body, joint) else body.rest[joint] + BALL
        steps += contact.on_ball[:, None] * (timeline.steps(body.carried(joint, ball)) - steps)
    slip = (steps[:, :2] - contact.step) * np.sqrt(contact.planted)[:, None]
    memory = _FREE_SECONDS * (_LOCKED_SECONDS / _FREE_SECONDS) ** contact.planted
    goal[:, :2] += timeline.integrate(-slip, memory, _FARTHEST_LOCK)
    lowest = patch.lowest(body)
    rise = np.maximum((contact.height - lowest) * contact.grounded, -lowest)
    eased = timeline.smooth(rise, _HEIGHT_SECONDS)
    goal[:, 2] += eased + (rise - eased) * contact.planted
    return goal


def _move_hips(
    body: PosedBody,
    goals: dict[int, Float64Array],
    contacts: dict[int, Contact],
    timeline: Timeline,
) -> None:
    """Keep the hips over the held feet, and lower them where a leg would overstretch."""
    offsets = np.mean([goals[foot] - body.position(foot) for foot in humanoid.FEET], axis=0)
    body.hips[:, :2] += timeline.smooth(offsets[:, :2], _SWAY_SECONDS)
    drops = [
        _shortfall(Limb(body, foot), goals[foot]) * contacts[foot].planted for foot in humanoid.FEET
    ]
    drop = timeline.envelope(np.max(drops, axis=0).clip(max=_MOST_DROP), _DROP_SECONDS)
    body.hips[:, 2] -= drop
    for foot in humanoid.FEET:
        goals[foot][:, 2] -= drop * (1 - contacts[foot].grounded)


def _shortfall(limb: Limb, goal: Float64Array) -> Float64Array:
    """Return how far a limb's root must come down for it to reach `goal`, (frames,)."""
    span = limb.root - goal
    across = np.linalg.norm(span[:, :2], axis=1)
    highest = np.sqrt((limb.reach() ** 2 - across**2).clip(0))
    return np.asarray((span[:, 2] - highest).clip(0) * smoothstep(unit(span)[:, 2], *_STEEP))
