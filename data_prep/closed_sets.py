"""Answers that are one of a known few, such as a nationality or a month, and what can take their place."""

# Any member of a set is replaced by one from its first part. Those in the second part never replace, since they are
# too common to forbid ("one", "May") or could be right as well ("British" for "English", "writer" for "novelist").
_SETS = {
    "number": (
        "three, four, five, six, seven, eight, nine, ten, eleven, twelve",
        "one, two, thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen, twenty, thirty, forty, fifty",
    ),
    "ordinal": ("third, fourth, fifth, sixth, seventh, eighth, ninth, tenth", "first, second, eleventh, twelfth"),
    "month": ("January, February, April, June, July, September, October, November, December", "March, May, August"),
    "nationality": (
        """Australian, Austrian, Belgian, Brazilian, Canadian, Chinese, Danish, Dutch, Finnish, French, German, Greek,
        Hungarian, Indian, Italian, Japanese, Korean, Mexican, Norwegian, Polish, Russian, Spanish, Swedish, Swiss""",
        """American, Argentine, Armenian, British, Czech, Egyptian, English, Filipino, Iranian, Irish, Israeli,
        Nigerian, Pakistani, Portuguese, Romanian, Scottish, Serbian, South African, South Korean, Soviet, Turkish,
        Ukrainian, Welsh""",
    ),
    "language": ("Arabic, Bengali, Hebrew, Latin, Persian, Swahili", "Hindi, Malayalam, Sanskrit, Tamil, Telugu"),
    "country": (
        """Argentina, Australia, Austria, Belgium, Brazil, Canada, China, Denmark, Egypt, Finland, France, Germany,
        Greece, India, Israel, Italy, Japan, Mexico, New Zealand, Norway, Pakistan, Poland, Russia, South Africa,
        Spain, Sweden, Switzerland, Turkey""",
        """Afghanistan, America, Britain, Chile, Colombia, Cuba, Czech Republic, England, Great Britain, Hungary,
        Indonesia, Iran, Iraq, Ireland, Kenya, Malaysia, Myanmar, Netherlands, Nigeria, North Korea, Peru, Philippines,
        Portugal, Romania, Saudi Arabia, Scotland, Serbia, Singapore, South Korea, Soviet Union, Thailand, U.S, UK,
        Ukraine, United Kingdom, United States, United States of America, USA, USSR, Vietnam, Wales""",
    ),
    "state": (
        """Alabama, Alaska, Arizona, Arkansas, California, Colorado, Connecticut, Delaware, Florida, Hawaii, Idaho,
        Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland, Massachusetts, Michigan, Minnesota,
        Mississippi, Missouri, Montana, Nebraska, Nevada, New Hampshire, New Jersey, New Mexico, North Carolina,
        North Dakota, Ohio, Oklahoma, Oregon, Pennsylvania, Rhode Island, South Carolina, South Dakota, Tennessee,
        Texas, Utah, Vermont, Virginia, West Virginia, Wisconsin, Wyoming""",
        "Georgia, Washington",
    ),
    "city": (
        """Amsterdam, Athens, Atlanta, Baltimore, Barcelona, Berlin, Boston, Brussels, Budapest, Buenos Aires, Cairo,
        Chicago, Cleveland, Copenhagen, Dallas, Denver, Detroit, Dublin, Edinburgh, Geneva, Glasgow, Hamburg, Houston,
        Istanbul, Lisbon, Liverpool, Lyon, Madrid, Melbourne, Miami, Milan, Montreal, Moscow, Mumbai, Munich, Naples,
        Oslo, Paris, Philadelphia, Pittsburgh, Prague, Rome, San Francisco, Seattle, Stockholm, Sydney, Tokyo,
        Toronto, Vienna, Warsaw""",
        "Beijing, Brooklyn, Hollywood, Las Vegas, London, Los Angeles, Manhattan, New York, New York City",
    ),
    "duchy": ("Anjou, Aragon, Bavaria, Burgundy, Flanders, Mercia, Saxony, Savoy", ""),
    "broadcaster": ("ABC, BBC, CBS, CNN, HBO, MTV, NBC, PBS", "ESPN, Fox, FX, ITV, Netflix, Nickelodeon"),
    "continent": ("Africa, Asia, Europe, South America", "Antarctica, North America"),
    "ocean": ("Arctic, Atlantic, Pacific", ""),
    "direction": ("northeast, northwest, southeast, southwest", "east, north, north-east, north-west, south, west"),
    "colour": ("brown, green, orange, purple, yellow", "black, blue, gold, red, silver, white"),
    "religion": ("Buddhism, Hinduism, Islam, Judaism", "Catholicism, Christianity"),
    "denomination": ("Baptist, Lutheran, Methodist, Presbyterian", "Anglican, Catholic, Protestant, Roman Catholic"),
    "profession": (
        "architect, chemist, dentist, economist, lawyer, painter, photographer, sculptor",
        """actor, actress, artist, astronaut, author, comedian, composer, director, engineer, film director, filmmaker,
        journalist, musician, novelist, physicist, playwright, poet, politician, producer, screenwriter, singer,
        songwriter, writer""",
    ),
    "sport": ("baseball, basketball, boxing, cricket, golf, ice hockey, rugby, tennis", "football, soccer, wrestling"),
    "instrument": ("cello, clarinet, flute, saxophone, trumpet, violin", "bass, drums, guitar, piano"),
    "music": ("bluegrass, disco, gospel, jazz, reggae", "blues, folk, hip hop, metal, pop, punk, rock"),
    "genre": ("horror, romance, science fiction, thriller", "action, comedy, crime, documentary, drama, fantasy"),
    "medium": ("ballet, podcast, radio play", "album, film, magazine, musical, novel, opera, television series"),
    "position": ("goalkeeper, sweeper, winger", "defender, forward, midfielder, striker"),
    "pastime": ("board game, card game, video game", ""),
    "creature": ("beetle, fern, lizard, moth, orchid", "bird, dog, fish, flowering plant, plant, shrub, tree"),
    "illness": (
        "cholera, malaria, pneumonia, tuberculosis, typhoid",
        "cancer, dysentery, heart attack, heart failure, leukemia, lung cancer, plague, smallpox, stroke, suicide",
    ),
}
_STAND_INS = {name: [word.strip() for word in first.split(",")] for name, (first, _) in _SETS.items()}
SET_OF = {
    member: name
    for name, parts in _SETS.items()
    for word in ",".join(parts).split(",")
    if (member := " ".join(word.split()).casefold())
}
"""The set of each member, in lower case."""


def stand_ins(name: str) -> list[str]:
    """What may replace a member of the set. Empty if there is no such set."""
    return _STAND_INS.get(name, [])
