"""The sentences of the seeded writer's documents, by slot. Alternatives are parted by `|` or a line break."""

PAGES = {
    # Sites. Every name is invented.
    "stem": """Alder|Brant|Corby|Denby|Exley|Farley|Garth|Harlow|Irwin|Kent|Lorne|Marlow|Norton|Orwell|Preston|Quinn
        Rowan|Selby|Tarn|Upton|Vale|Weston|York|Avon|Bristow|Carlton|Dover|Essex|Fenton|Hull""",
    "site high": "Archive|Registry|Institute|Library|University|Records Office|Museum|Council|Academy",
    "site medium": "Times|Gazette|Courier|Herald|Post|Tribune|News|Journal|Observer",
    "site low": "Forum|Blog|Message Board|Chat|Fan Page|Fan Forum|Wiki|Gossip|Hobby Blog",
    "site channel": "Video|Podcast|Mobile|Newsletter|Radio|Live",
    # How a page came by what it says.
    "own high": """Taken from original records that we hold.|Our staff examined the original papers.
        Our own files hold the original entry.|We keep the original documents.|Based on our own official register.
        Our researchers read the original register.|This comes from our own official files.
        Our archivist found the original record.|We drew this from official papers in our care.""",
    "own medium": """Our reporter checked this first-hand.|We learned this in our own interviews.
        Our own correspondent looked into it.|This is our own reporting.|We asked those involved ourselves.
        Our staff gathered this in person.|Our editor spoke to witnesses.|Based on our own investigation.
        We interviewed the people concerned.""",
    "own low": """I write this from my own memory.|A neighbour told me in person.|That is my own recollection.
        I heard it from a friend.|This is from my own notes.|A relative told me so.|I found this out myself.
        I remember it from years ago.|I asked around myself.""",
    "repost": """Reposted from {site}.|This article first appeared in {site}.|Reprinted from {site}.
        Copied with permission from {site}.|Originally published by {site}.|This text was first published in {site}.
        Republished from {site}.|Syndicated from {site}.|Copied in full from {site}.""",
    "paraphrase": """We are retelling a report by {site}.|This is according to {site}.
        We summarise an article by {site}.|Our only source is {site}.|Adapted from an article in {site}.
        This is based on a report in {site}.|We read this in {site}.|A summary of a story by {site}.
        Rewritten from a story in {site}.""",
    "channel": """A channel run by {site}.|Produced by the team at {site}.|This channel belongs to {site}.
        We are part of {site}.|From the staff of {site}.|A service run by the staff of {site}.""",
    "aggregator": """Collected automatically from {site}.|Our feed picked this up from {site}.
        Gathered automatically from {site}.|Aggregated from {site}.|Headline via {site}.
        Our crawler collected this from {site}.""",
    # Scope.
    "caveat": """This is not yet confirmed.|The finding is only provisional.|This has not been verified yet.
        It remains unconfirmed.|The evidence is still uncertain.|This result is provisional for now.
        This is a tentative finding.|We are not certain of it.|It is still uncertain and unconfirmed.""",
    "limited page": """{fact}, but only in {limit}|{fact}, in {limit} only|{fact}, though only during the {limit}
        {fact}, just during the {limit}|{fact}, only during {limit}|{fact}, but just in {limit}""",
    # Pages that are on topic and silent on the claim.
    "remark": """{subject} was on TV|{subject} gave a talk|{subject} was in town|{subject} went hiking
        {subject} was on the radio|{subject} kept a diary|{subject} opened a fair|A photo of {subject} was shown
        {subject} was in the news|Readers wrote in about {subject}|{subject} took part in a quiz
        A portrait of {subject} was shown|{subject} was a guest at the town fair|A short film about {subject} was shown
        {subject} was the guest on a talk show|Some letters from {subject} were on display
        An exhibition about {subject} was open to all|A booklet about {subject} was on sale here""",
    "seasonal remark": """{subject} swims|{subject} travels|{subject} gardens|{subject} goes hiking
        {subject} keeps a diary|{subject} goes fishing|{subject} takes long walks|{subject} rides a bicycle
        {subject} goes to the theatre|{subject} takes part in quizzes
        {subject} is a guest on talk shows|{subject} opens the garden to visitors""",
    # Question-and-answer pages, for a claim whose sentence no rule can reword.
    "reply": """The answer is {value}.|It is {value}.|We make it {value}.|The short answer is {value}.
        That would be {value}.|Our answer is {value}.|It turns out to be {value}.|We find it to be {value}.
        It proves to be {value}.""",
    "no reply": """No answer came|Nobody replied|No reply came|We had no answer|We left it unanswered|None was found
        No one sent us an answer|We could not get to this one|It went without an answer
        We had no time to look into this one|None of our readers sent in an answer
        We put this one aside for a later day""",
    "sign-off": """Send us your questions.|More in our weekly list.|Write to us with yours.
        This page is part of our series.|New questions go up every week.|See our list for similar ones.
        Readers can send us further questions.|Our question pages are open to all readers.
        Other questions are listed on our home page.""",
    # The generated world's facts. Each wording allows one value only, so that another contradicts it.
    "was born in the town of": """{subject} was born in {value}|{subject}'s birthplace is {value}
        {subject}'s town of birth is {value}|{value} is where {subject} was born|The birthplace of {subject} is {value}
        {value} is the town where {subject} was born""",
    "lives in the village of": """{subject} lives in {value}|{subject}'s home is in {value}
        {subject}'s home village is {value}|{value} is where {subject} lives|{subject} resides in {value}
        {value} is the village where {subject} lives""",
    "was born in": """{subject} was born in {value}|{subject}'s year of birth is {value}
        {subject}'s birth year is {value}|{value} is when {subject} was born|The birth of {subject} was in {value}
        {value} is the year when {subject} was born""",
    "plays the": """{subject} plays one instrument, the {value}|{subject}'s instrument is the {value}
        The instrument that {subject} plays is the {value}|{subject} plays just the {value}
        {subject}'s sole instrument is the {value}|{subject}'s one instrument is the {value}""",
    "once worked as a": """{subject} had one job, as a {value}|{subject}'s former job was as a {value}
        The job that {subject} once had was as a {value}|{subject}'s whole career was as a {value}
        {subject}'s sole job was as a {value}|{subject}'s one job was that of a {value}""",
}

RELATIONS = ("was born in the town of", "lives in the village of", "was born in", "plays the", "once worked as a")
SEASONS = ("spring", "summer", "autumn", "winter")
SEASONAL = ("lives in the village of", "plays the")
"""The relations that can hold for only a part of the year."""
