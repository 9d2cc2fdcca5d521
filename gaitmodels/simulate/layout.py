"""The numbers that describe a simulated person. `population.json` holds their statistics.

Axes are x along the walk, y up and z to the walker's right. Angles are radians and lengths metres.
"""

BODY = (
    "thigh", "shank", "ankle_height", "trunk", "neck", "upper_arm", "forearm", "shoulder_width", "hip_width",
    "head_length", "head_width", "eye_gap", "chest_depth", "thigh_girth", "arm_girth", "foot",
)  # fmt: skip

#: Each has a swing (forward of straight down) and a spread (outward), for the left side and the right.
SEGMENTS = ("thigh", "shank", "upper_arm", "forearm")
#: Curves of the trunk that a mirror leaves alone, and those that it negates.
#: Rise, sway and surge (ahead of a steady pace) are the pelvis's, in leg lengths.
EVEN = ("lean", "rise", "surge")
ODD = ("tilt", "sway", "shoulder_turn", "shoulder_roll", "hip_turn", "hip_roll")
CURVES = (
    *(f"{segment}_{angle}_{side}" for segment in SEGMENTS for angle in ("swing", "spread") for side in "lr"),
    *EVEN,
    *ODD,
)

#: A curve is its mean, then the cosine and the sine terms, over one stride from the right heel's strike.
HARMONICS = 5
TERMS = 2 * HARMONICS + 1
#: A gait is every curve's terms, then the logarithms of stride time over sqrt(leg / g) and of stride length over leg.
GAIT_SIZE = len(CURVES) * TERMS + 2
GRAVITY = 9.81
