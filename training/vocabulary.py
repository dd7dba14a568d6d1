"""The subjects and words that the pocket model knows, and its tokenizer."""

from string import ascii_uppercase

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

CONTEXT_LENGTH = 16

THINGS = {
    "cat": ["cat", "cats", "kitten", "kittens", "kitty"],
    "dog": ["dog", "dogs", "puppy", "puppies"],
    "bird": ["bird", "birds", "songbird", "sparrow"],
    "fish": ["fish", "fishes", "goldfish"],
    "rabbit": ["rabbit", "rabbits", "bunny", "bunnies", "hare"],
    "duck": ["duck", "ducks", "duckling", "mallard"],
    "boat": ["boat", "boats", "sailboat", "ship", "ships", "yacht"],
    "car": ["car", "cars", "automobile"],
    "tree": ["tree", "trees"],
    "house": ["house", "houses", "home", "cottage"],
    "flower": ["flower", "flowers", "blossom"],
    "key": ["key", "keys"],
    "umbrella": ["umbrella", "umbrellas", "parasol"],
    "heart": ["heart", "hearts"],
    "apple": ["apple", "apples"],
    "bell": ["bell", "bells"],
    "rocket": ["rocket", "rockets", "spaceship"],
    "butterfly": ["butterfly", "butterflies"],
    "mushroom": ["mushroom", "mushrooms", "toadstool"],
    "skull": ["skull", "skulls"],
}
LETTERS = {f"letter {letter}": [f"letter {letter.lower()}"] for letter in ascii_uppercase}
PHRASES = THINGS | LETTERS
SUBJECTS = list(PHRASES)

INKS = {
    "black": (0.07, 0.07, 0.09),
    "red": (0.85, 0.14, 0.15),
    "orange": (0.96, 0.50, 0.10),
    "yellow": (0.95, 0.76, 0.08),
    "green": (0.13, 0.58, 0.25),
    "blue": (0.12, 0.38, 0.82),
    "purple": (0.50, 0.22, 0.72),
    "pink": (0.94, 0.38, 0.64),
    "brown": (0.47, 0.29, 0.15),
}
KINDS = ["outline", "solid", "colorful"]
STYLES = [*INKS, *KINDS, "grayscale", "blurry", "dark background"]

# Spellings of a style, as they may stand in a caption.
KIND_PHRASES = [["outline", "outlined"], ["solid", "silhouette"], ["colorful", "colourful"]]
GRAY_PHRASES = ["grayscale", "greyscale", "gray", "grey"]
BLUR_PHRASES = ["blurry", "blurred"]
DARK_PHRASES = ["dark background", ", dark background", "on a dark background"]

# Words that mean nothing to the model, but that prompts are full of.
ARTICLES = ["a", "a", "a", "an", "the"]
OPENINGS = ["an icon of", "a drawing of", "a picture of", "a photo of", "an oil painting of"]
OPENINGS += ["a painting of", "an image of", "icon of", "a sketch of", "capital", "uppercase"]
FILLERS = [",", ".", "of", "in", "on", "with", "and", "the", "icon", "painting", "drawing"]

START, END, UNKNOWN = "<start>", "<end>", "<unk>"


def _list_words() -> list[str]:
    groups = [*PHRASES.values(), *KIND_PHRASES, list(INKS), GRAY_PHRASES, BLUR_PHRASES]
    groups += [DARK_PHRASES, ARTICLES, OPENINGS, FILLERS]
    words = {word for group in groups for phrase in group for word in phrase.split()}
    # The end token comes last: CLIP pools at the end token or, in old configs, at the largest id.
    return [UNKNOWN, *sorted(words), START, END]


WORD_IDS = {word: index for index, word in enumerate(_list_words())}
_STYLE_GROUPS = [list(INKS), *KIND_PHRASES, GRAY_PHRASES, BLUR_PHRASES, ["dark"]]
STYLE_IDS = [WORD_IDS[word] for group in _STYLE_GROUPS for word in group]


def build_tokenizer() -> PreTrainedTokenizerFast:
    """One token a word, lower-cased, between a start and an end token."""
    words = Tokenizer(models.WordLevel(WORD_IDS, unk_token=UNKNOWN))
    words.normalizer = normalizers.Lowercase()
    words.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    words.post_processor = processors.TemplateProcessing(
        single=f"{START} $A {END}",
        special_tokens=[(START, WORD_IDS[START]), (END, WORD_IDS[END])],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=words,
        model_max_length=CONTEXT_LENGTH,
        model_input_names=["input_ids", "attention_mask"],
        bos_token=START,
        eos_token=END,
        pad_token=END,
        unk_token=UNKNOWN,
    )


def plain_prompt(subject: str) -> str:
    """The subject with its article: "a duck", "an apple", "the letter Q"."""
    if subject in LETTERS:
        return f"the {subject}"
    return f"an {subject}" if subject[0] in "aeiou" else f"a {subject}"
