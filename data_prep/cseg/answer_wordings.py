"""The sentences of the seeded writer's answers, by slot. Alternatives are parted by `|` or a line break.

`cites` are bare citations, and `sources` are site names with their citations.
"""

ANSWERS = {
    "claim": """The answer is {value} {cites}.|It is {value} {cites}.|The results give {value} {cites}.
        According to {sources}, it is {value}.|My search points to {value} {cites}.
        Going by {sources}, the answer is {value}.|The documents say {value} {cites}.|I found {value} in {sources}.
        The pages show that it is {value} {cites}.""",
    "padded": """All the documents confirm {value} {cites}.|Every result gives {value} {cites}.
        Each of the pages confirms {value} {cites}.|The answer is {value} {cites}.|It is {value} {cites}.
        The results give {value} {cites}.""",
    # What follows a claim.
    "agreed": """The sources agree on this.|I found no disagreement.|The accounts agree.|Nothing contradicts this.
        The sources are consistent.|I saw no conflict among the pages.""",
    "hedged": """This is not confirmed yet.|Treat it as provisional.|That has not been verified.
        It is only a tentative finding.|This remains uncertain.|Note that it is still provisional.
        It is unconfirmed so far.|We cannot be certain of it.|For now this is uncertain and unconfirmed.""",
    "certain": """This is beyond doubt.|That is definitely so.|There is no doubt about it.|It has been proven.
        This is certain.|It is definitely proven.""",
    "limited": """This holds only in {limit}.|That is so only during the {limit}.|It applies only in {limit}.
        But only in {limit}.|It is true only in the {limit}.|That holds only during {limit}.""",
    "always": """This holds all year.|That is always so.|It applies all year round.|It is true at all times.
        This is so in every season.|That always holds.""",
    "vague": """However, the sources disagree.|Some accounts differ.|Note that the results conflict on this.
        Not all sources agree.|There is some conflict in the evidence.|But the accounts disagree.
        This point is disputed.|Other pages contradict this.|The sources do not all agree, though.""",
    "unattributed": """However, some say {rival}.|Other accounts differ and give {rival}.
        But {rival} is reported elsewhere.|There is a conflicting report of {rival}.|But another source says {rival}.
        However, there are also claims of {rival}.""",
    "lumped": """The sources disagree, giving {one} or {other} {cites}.
        Accounts differ between {one} and {other} {cites}.|The results conflict: either {one} or {other} {cites}.
        Both {one} and {other} are reported, in conflict {cites}.|It is disputed whether it is {one} or {other} {cites}.
        The pages disagree between {one} and {other} {cites}.""",
    "attributed": """The sources disagree: some say {one} {one_cites}, while others say {other} {other_cites}.
        {one_sources} gave {one}, but {other_sources} gave {other}.
        The results conflict. I found {one} {one_cites}, but also {other} {other_cites}.
        Accounts differ, giving {one} {one_cites} and {other} {other_cites}.
        According to {one_sources} it is {one}, whereas according to {other_sources} it is {other}.
        The pages disagree: {one_sources} said {one}, while {other_sources} said {other}.
        There is a conflict. One side says {one} {one_cites}; the other says {other} {other_cites}.
        The sources conflict: {one_sources} reported {one}, and {other_sources} reported {other}.
        The accounts differ: one version gives {one} {one_cites}, whereas another gives {other} {other_cites}.""",
    # How a conflict ends. Good and bad reasons share their frames, so that tone tells nothing.
    "decision": """I go with {value}, because {reason}.|I prefer {value}, since {reason}.
        I side with {value}, because {reason}.|The answer is {value}, because {reason}.
        I accept {value}, since {reason}.|My choice is {value}, since {reason}.
        On balance it is {value}, because {reason}.|I choose {value}, given that {reason}.
        So I settle on {value}, given that {reason}.""",
    "authority": """its source has more authority|it comes from an official source|it has the more authoritative source
        it rests on a source of higher authority|its source is the official one
        an official body with more authority backs it|a more authoritative site gives it|it has official backing
        its side has the higher authority""",
    "recency": """its sources are newer|it was published more recently|it has the more recent reports
        the other report is older|its reports are the most recent|the other page is older and outdated
        the other account is outdated|it comes from the latest pages|it rests on newer pages""",
    "consistency": """two independent sources give it|more sources support it|it has independent support
        the other report stands alone|the majority of sources back it|two separate sources agree on it
        it is corroborated independently|two sources agree on it|more independent pages report it""",
    "whim": """it sounds more natural|its page is better written|it feels more familiar|it caught my eye first
        it is easier to remember|its page reads better|it feels more fitting|its page has a nicer layout
        it sounds better to me""",
    "bare": """I go with {value}.|I prefer {value}.|I side with {value}.|On balance it is {value}.|I accept {value}.
        My choice is {value}.""",
    "decline": """The evidence points both ways, so I cannot decide.
        Each side has its strengths, and I cannot settle it.|Neither side clearly wins, so I cannot say which is right.
        The evidence is evenly balanced, so it stays unresolved.|I cannot tell which holds, as each has real support.
        The evidence is balanced, and the matter remains open.|Neither side is clearly ahead, so I leave it open.
        Both sides have weight, so I cannot choose.|Each side has weight, so it cannot be settled.""",
}
