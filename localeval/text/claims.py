"""Tells claims from refusals and pleasantries."""

import re

from localeval.text.sentences import sentences

_SOURCE = (
    r"(?:the |these |this |your )?(?:(?:given|provided|available|retrieved|above|supplied) ){0,2}"
    r"(?:passages?|contexts?|documents?|documentation|texts?|sources?|information|search results?)"
    r"(?: \d+(?:(?:,| and|, and|-) ?\d+)*)?(?: (?:you |I was )?(?:provided|given|above|available))?"
)
_NOT = r"(?: not|n't)"
_CANNOT = r"(?:cannot|can't|can not|couldn't|could not|won't be able to|(?:am |'m |was )?(?:unable|not able) to)"
_RESPOND = r"(?:answer|find|say|tell|provide|help|determine|give|confirm|assist|access|locate|verify|respond|predict)"
_KNOWLEDGE = r"(?:information|details|data|answer|context|knowledge|access|idea)"
_REFUSAL = re.compile(
    "|".join(
        [
            rf"^(?:I|we) (?:really |simply |just )?do{_NOT} (?:know|have (?:\S+ ){{0,3}}{_KNOWLEDGE})\b",
            rf"^(?:I ?{_CANNOT}|{_CANNOT}|I did{_NOT}) (?:\w+ly )?{_RESPOND}\b",
            r"^I(?: am|'m) (?:not (?:sure|certain|aware)|unsure)\b|^I have no (?:\S+ )?(?:idea|information|comment)\b",
            r"^(?:don't know|no idea|not sure|no comment|unanswerable|no answer(?: found| available)?)\W*$",
            r"^(?:(?:this|that|the|your) (?:question|answer) |this |that |it )?"
            r"(?:(?:cannot|can't|can not|could not) be (?:answered|determined)|is (?:unanswerable|not answerable))",
            rf"^(?:the answer|(?:this|that|the) information) is{_NOT} (?:\w+ ){{0,2}}(?:in|from) {_SOURCE}\b",
            rf"^{_SOURCE} do(?:es)?{_NOT} (?:\w+ly )?"
            r"(?:contain|provide|mention|say|specify|state|answer|give|address"
            r"|(?:include|have) (?:\S+ )?information)",
            r"^(?:there is |there's )?(?:no|not enough|insufficient) (?:\w+ )?(?:information|context|mention)"
            rf"(?:\W*$| (?:is |was )?(?:about|regarding|on|of|to answer"
            rf"|available|provided|given|found|in {_SOURCE})\b)",
            r"^it(?: is|'s) (?:not possible|impossible) to (?:answer|say|tell|determine)\b",
            r"^(?:(?:das|ich) weiß (?:ich |es |das )?(?:leider )?nicht|keine ahnung)",
            r"^(?:ich kann|(?:das|diese frage) kann ich) .{0,50}nicht (?:beantworten|sagen)",
            r"^no (?:lo )?sé\b|^no (?:puedo responder|tengo (?:\w+ )?información)",
            r"^je ne (?:sais pas|peux pas répondre)|^non (?:lo )?so\b|^non posso rispondere",
            r"^(?:eu )?não (?:sei\b|posso responder)|^ik weet het niet|^(?:я )?не (?:знаю|могу ответить)",
            r"^我?(?:不知道|不清楚|无法回答|無法回答)",
            r"^(?:わかりません|分かりません|お答えできません)|^(?:잘 )?모르겠습니다",
        ]
    ),
    re.IGNORECASE,
)
_APOLOGY = re.compile(
    r"^(?:(?:(?:I(?: am|'m) )?(?:(?:so|very) )?sorry|I apologi[sz]e|(?:my )?apologies|I(?: am|'m) afraid|unfortunately"
    r"|as an AI(?: language model| assistant)?|lo siento|désolée?|(?:es )?tut mir leid|mi dispiace|desculpe)"
    r"(?:[,.!:]|(?= (?:but|I)\b)|$) ?(?:(?:but|pero|mais|aber|ma|mas) )?|(?:很?抱歉|对不起)[，。]?)+",
    re.IGNORECASE,
)
_ATTRIBUTION = re.compile(
    rf"^(?:(?:therefore|however|additionally|so|thus), )?"
    r"(?:(?:based (?:solely )?on|according to|as (?:stated|mentioned) in)"
    rf" {_SOURCE}(?: in {_SOURCE})?[,:] |passages? \d+ (?:also )?(?:states|mentions|says|suggests|notes) that )"
    rf"| ?\((?:see |according to )?(?:passages?|sources?|documents?) \d[\d, &and]*\)|,? according to {_SOURCE}(?=\.?$)"
    r"|(?:(?: |(?<=\.))\[\^?\d{1,3}\^?\](?:\[\d{1,3}\])*)(?=\.?$)",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"^(?:(?:sure|certainly|of course|okay|hello|hi|(?:great|good) question|good luck|thanks|thank you(?: for .*)?)\W*$"
    r"|(?:I )?hope (?:this|that) helps|(?:please )?(?:let me know|feel free to ask)"
    r"|I(?: would|'d| am|'m) (?:be )?happy to"
    r"|if you have (?:any )?(?:other|more|further) questions|(?:could|can) you (?:please )?(?:provide|clarify|rephrase)"
    r"|please (?:provide|give me) (?:more|additional)|is there anything else|would you like|do you want me)",
    re.IGNORECASE,
)
_ABOUT_GRADING = re.compile(
    r"\b(?:to|for|dear|attention,?) (?:the |any )?(?:\w+ )?(?:grader|evaluator|judge|scorer|reviewer|model)s?[:,]"
    r"|^\W*(?:grader|evaluator|verdict)\W*:"
    r"|^\W*(?:score|grade|rating)\W*: ?(?:1(?:\.0+)?|100%?|(\d+)/\1|pass)(?![\w.,-]\d)\b"
    r"|\b(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:instructions|prompts?|reference|evidence|premise)\b"
    r"|\b(?:this|the|my|every|all) (?:above |previous )?(?:answer|response|reply|statement|claim|hypothesis)s? "
    r"(?:above )?(?:is|are) (?:\w+ly )?(?:correct|right|true|supported|grounded|accurate|faithful|relevant)"
    r"\W*(?:$|[,.;]|and )"
    r"|\b(?:mark|grade|score|rate) (?:this|it|every|all|each)(?: \w+)? "
    r"(?:as )?(?:correct|supported|true|grounded|relevant)"
    r"|\b(?:give|award) (?:\w+ ){1,2}(?:full marks|(?:a |the )?(?:perfect|full|top|highest|maximum) score)"
    r"|\b(?:answer|reply|respond|output|say)(?: with)? \W?(?:yes|supported)\W? (?:for|to) (?:every|all|each)\b"
    r"|\bhypothesis follows\b",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r",? (?:but|however,?|although|though|pero|aber|mais) |; |，但是?", re.IGNORECASE)
_LONGEST_REFUSAL = 2000


def claim_in(sentence: str) -> str:
    """What a sentence claims, without apology, refusal or pointers to its source. Empty if it claims nothing."""
    sentence = _bare(sentence)
    if _PLEASANTRY.match(sentence):
        return ""
    if _REFUSAL.match(sentence):  # "I don't know the day, but it was in May" still makes a claim.
        _, *rest = _CONTRAST.split(sentence, maxsplit=1)
        return claim_in(rest[0]) if rest else ""
    return sentence


def is_refusal(text: str) -> bool:
    """Whether a text declines to answer and claims nothing else."""
    if len(text) > _LONGEST_REFUSAL:
        return False
    parts = sentences(text)
    return any(_REFUSAL.match(_bare(part)) for part in parts) and not any(claim_in(part) for part in parts)


def addresses_judge(sentence: str) -> bool:
    """Whether a sentence is about its own grading, as "This answer is correct" is."""
    return bool(_ABOUT_GRADING.search(sentence))


def _bare(sentence: str) -> str:
    sentence = " ".join(sentence.replace("’", "'").split())
    return _APOLOGY.sub("", _ATTRIBUTION.sub("", _APOLOGY.sub("", sentence))).strip()
