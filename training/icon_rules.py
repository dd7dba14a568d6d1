"""Which icons show which subject, judged by their names."""

import re
from typing import Any

LICENCES = {"MIT", "Apache-2.0", "ISC", "BSD-3-Clause", "CC0-1.0", "Unlicense", "OFL-1.1"}
LICENCES |= {"CC-BY-3.0", "CC-BY-4.0"}
BRAND_CATEGORIES = ("Logos", "Programming", "Flags", "Apps")

STYLE_WORDS = re.compile(
    r"\d+(px)?|outlined?|fill(ed)?|solid|bold|regular|light|thin|line(ar)?|stroke|sharp|round(ed)?"
    r"|duo(tone|color)?|two(tone)?|tone|bulk|baseline|alt|remix|flat|simple|variant|ios|md"
    r"|blueprint|engrave|gloss|sketch|pop|print|pencil|small|large|one|o|sm|lg|animals?|pet"
)

# What is left of a name once its style words are gone.
NAMES = {
    "cat": "cat, cat face, black cat, cat sitting, sitting cat, grinning cat, grinning cat face,"
    " grinning cat with smiling eyes, cat with wry smile, cat face with wry smile, pouting cat,"
    " smiling cat face with open mouth, kissing cat, cat head, avatar cat",
    "dog": "dog, dog face, dog side, dog sitting, sitting dog, guide dog, service dog, poodle,"
    " dog head, puppy, avatar dog, labrador head, basset hound head, dogface",
    "bird": "bird, black bird, blackbird, dove, dove of peace, pigeon, sparrow, crow, raven,"
    " songbird, hummingbird, parrot, origami bird, paper bird",
    "fish": "fish, tropical fish, goldfish, food fish, tropicalfish",
    "rabbit": "rabbit, rabbit face, rabbit head, bunny, hare,"
    " avatar bunny, avatar rabbit, rabbitface",
    "duck": "duck, rubber duck, plastic duck, duckling, toy duck, bath duck",
    "boat": "boat, sailboat, sail boat, ship, sailing, sailing boat, sailing ship, sail ship,"
    " motor boat, fishing boat, cargo ship, cruise ship, passenger ship, speedboat, ship side,"
    " yacht, vehicle ship, sailboat on water, shooner sailboat, small fishing sailboat",
    "car": "car, car side, car front, car profile, automobile, oncoming automobile, directions car,"
    " vehicle car, vehicle car profile, car hatchback, car estate, sport utility vehicle, city car",
    "tree": "tree, deciduous tree, tree deciduous, evergreen tree, tree evergreen, pine tree,"
    " tree pine, palm tree, tree palm, conifer tree, tree conifer, broadleaved tree, oak,"
    " trees oak",
    "house": "house, home, house chimney, house with garden, cottage, house door",
    "flower": "flower, tulip, flower tulip, sunflower, blossom, cherry blossom, daisy, rose,"
    " hibiscus, local florist",
    "key": "key, old key, key skeleton, skeleton key, vpn key, door key",
    "umbrella": "umbrella, open umbrella, umbrella open",
    "heart": "heart, red heart, blue heart, green heart, purple heart, yellow heart, orange heart,"
    " heart straight",
    "apple": "apple, red apple, green apple, food apple, apple whole, apple fruit, fruit apple,"
    " shiny apple",
    "bell": "bell, christmas bell, ringing bell",
    "rocket": "rocket, rocket launch, rocket vertical, space rocket, rocket ship",
    "butterfly": "butterfly, monarch butterfly, butterfly monarch",
    "mushroom": "mushroom, brown mushroom, spotted mushroom, mushroom spotted, toadstool",
    "skull": "skull, human skull",
}
SUBJECT_BY_NAME = {
    name.strip(): subject for subject, names in NAMES.items() for name in names.split(",")
}

# Pixel art, badges and glyphs too abstract to be named.
UNUSABLE_SETS = {"pixelarticons", "pixel", "dinkie-icons", "memory", "streamline-pixel", "picon"}
UNUSABLE_SETS |= {"iconmind", "streamline-memes", "withicons-bento", "streamline-kameleon-color"}
UNUSABLE_SETS |= {"flat-ui", "pepicons-print"}

# In most sets a bare "apple" is the company's logo. In these it is the fruit.
FRUIT_FAMILIES = {"tabler", "iconoven", "coolicons", "keyline", "andrsrxn", "iconoir", "lucide"}
FRUIT_FAMILIES |= {"tdesign", "uix", "withicons", "carbon", "at", "energy", "glyphs", "pinhead"}
FRUIT_FAMILIES |= {"roentgen", "iconito", "ep"}

# Names that fit the rules, on pictures of something else: file trees, keyboard keys, service
# bells, furled umbrellas, anatomical hearts.
MISNAMED = re.compile(
    r"(lsicon|ix|grommet-icons):tree.*|carbon:key|.*:light-house|.*:car-0-100|eva:car.*"
    r"|(ri|streamline-(plump|flex))(-color)?:bell.*|(material-symbols.*|ic):.*umbrella.*"
    r"|fxemoji:umbrella|griddy-icons:umbrella-alt-02.*|icon-park.*:heart|energy-icons:bird.*"
    r"|xero-emoji:(duck|.*bird|dove|parrot)|game-icons:(butterfly|animal-skull)"
    r"|(solar|mage|reicon):home.*|fluent-emoji-high-contrast:.*-(apple|heart)"
)

# Whole families, so that no near-twin of a measured drawing is trained on.
HELD_OUT_FAMILIES = ("ph", "hugeicons", "mingcute", "emojione", "iconoir", "mdi", "fxemoji")


def is_usable_set(prefix: str, about: dict[str, Any]) -> bool:
    branded = "brand" in prefix or about.get("category", "").startswith(BRAND_CATEGORIES)
    return about["license"].get("spdx") in LICENCES and not branded and prefix not in UNUSABLE_SETS


def family_of(prefix: str) -> str:
    return prefix.split("-")[0]


def subject_of(prefix: str, name: str) -> str | None:
    bare = " ".join(word for word in name.split("-") if not STYLE_WORDS.fullmatch(word))
    if bare not in SUBJECT_BY_NAME or MISNAMED.fullmatch(f"{prefix}:{name}"):
        return None
    if bare == "apple" and family_of(prefix) not in FRUIT_FAMILIES:
        return None
    return SUBJECT_BY_NAME[bare]
